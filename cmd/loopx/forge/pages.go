package forge

import (
	"fmt"
	"iter"
)

// mostItems ends a list that a forge never ends.
const mostItems = 20_000

// pages yields the items of each page, from 1, for as long as fetch says that there are more. It leaves out nulls.
func pages[T any](fetch func(page int) (items []*T, more bool, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page, count := 1, 0; count <= mostItems; page++ {
			items, more, err := fetch(page)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if item != nil && !yield(item, nil) {
					return
				}
			}
			if !more {
				return
			}
			const leastPage = 20 // so that short pages end too
			count += max(len(items), leastPage)
		}
		yield(nil, fmt.Errorf("the forge's list is over %d items long", mostItems))
	}
}

func collect[T any](items iter.Seq2[*T, error]) ([]*T, error) {
	var all []*T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
