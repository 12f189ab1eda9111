package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// absent fills a cell that was not measured.
const absent = "-"

// table is a Markdown table. Its first row is the header.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// print writes the table under a heading, with a paragraph on its method.
func (t table) print(heading, method string) {
	if len(t) < 2 {
		return
	}
	fmt.Printf("## %s\n\n", heading)
	if method != "" {
		fmt.Printf("%s\n\n", method)
	}
	for i, row := range t {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Printf("|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	fmt.Println()
}

// target puts the verdict beside a target.
func target(text string, met bool) string {
	if met {
		return text + ": met"
	}
	return text + ": **missed**"
}

// scaleLimit is how many times the small case a long goal or a crowded bus may cost.
const scaleLimit = 1.5

func scaleTarget(worst float64) string {
	return target(times(scaleLimit), worst <= scaleLimit)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
func times(ratio float64) string       { return fmt.Sprintf("%.2fx", ratio) }
func count(n int) string               { return humanize.Comma(int64(n)) }
func megabytes(bytes uint64) string    { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }

func millis(d time.Duration) string {
	digits := 1
	if d.Abs() < 10*time.Millisecond {
		digits = 2
	}
	return fmt.Sprintf("%.*f ms", digits, ratio(d, time.Millisecond))
}
