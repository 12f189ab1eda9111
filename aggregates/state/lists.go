package state

import "slices"

// Find returns the first item that matches, or nil.
func Find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// without returns a copy of items that leaves out the matching ones.
func without[T any](items []T, match func(T) bool) []T {
	if kept := slices.DeleteFunc(slices.Clone(items), match); len(kept) > 0 {
		return kept
	}
	return nil
}

// keepLast returns a copy of items with item added and at most limit left.
func keepLast[T any](items []T, item T, limit int) []T {
	return append(slices.Clip(items[max(0, len(items)+1-limit):]), item)
}
