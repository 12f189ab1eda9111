package mcpserver

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// The sizes, as JSON, that keep a result from filling a model's context however large the goal is.
const (
	itemBytes    = 6 << 10
	glimpseBytes = 6 << 10
	pageBytes    = 24 << 10
)

// Page is part of a list.
type Page[T any] struct {
	Items      []T  `json:"items"`
	Total      int  `json:"total"`
	NextOffset int  `json:"next_offset,omitempty" jsonschema:"where the next page starts; absent on the last"`
	Shortened  bool `json:"shortened,omitempty" jsonschema:"set if items were cut; the command line has them whole"`
}

// window is where a page starts, and how much it may hold.
type window struct {
	offset uint
	bytes  int
}

func pageOf[T any](items []T, w window) Page[T] {
	page := Page[T]{Items: []T{}, Total: len(items)}
	for i := int(min(w.offset, uint(len(items)))); i < len(items) && w.bytes > 0; i++ {
		item, cut := shorten(items[i])
		// The first item always goes in, so that reading on always gets further.
		w.bytes -= len(encode(item))
		if w.bytes < 0 && len(page.Items) > 0 {
			break
		}
		page.Items = append(page.Items, item)
		page.Shortened = page.Shortened || cut
		page.NextOffset = (i + 1) % len(items)
	}
	return page
}

// shorten returns value, or if that is over itemBytes a copy with its texts and lists cut to fit.
func shorten[T any](value T) (_ T, cut bool) {
	encoded := encode(value)
	if len(encoded) <= itemBytes {
		return value, false
	}
	var tree any
	_ = json.Unmarshal(encoded, &tree) // it was just encoded
	// The last round still leaves ids, times and digests whole.
	for runes, items := 4096, 32; items > 0 && len(encoded) > itemBytes; runes, items = runes/2, items/2 {
		tree = prune(tree, runes, items)
		encoded = encode(tree)
	}
	var short T
	_ = json.Unmarshal(encoded, &short) // pruning keeps the shape
	return short, true
}

func prune(tree any, runes, items int) any {
	switch node := tree.(type) {
	case string:
		if utf8.RuneCountInString(node) > runes {
			return fmt.Sprintf("%.*s…", runes, node)
		}
	case []any:
		node = node[:min(len(node), items)]
		for i := range node {
			node[i] = prune(node[i], runes, items)
		}
		return node
	case map[string]any:
		for key := range node {
			node[key] = prune(node[key], runes, items)
		}
	}
	return tree
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // read models always encode
	return encoded
}
