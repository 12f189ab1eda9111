package tasklist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// part is a heading with its section, or an item of a list with all that is nested in it.
type part struct {
	// level is a heading's, and 0 for an item.
	level int
	// The part has the lines from first up to end. Its title takes those up to body.
	first, body, end int
	title            string
	box              checkbox
	// aside is set on an item whose list is introduced as something other than tasks.
	aside    bool
	parent   *part
	children []*part
}

// outline is a Markdown text as a tree of its headings and items. Code, quotes and HTML are only lines to it.
type outline struct {
	lines []string
	root  *part
	// paragraphs counts those outside any list.
	paragraphs int

	source []byte
	starts []int
}

var (
	frontMatter = pattern(`(?s)\A(?:---\s*\n[\w#].*?\n(?:---|\.\.\.)|\+\+\+\n.*?\n\+\+\+)[ \t]*(?:\n|\z)`)
	frontKey    = pattern(`\A\S+\s*\n(?:#.*\n)*[\w-]+\s*[:=]`)
	nesting     = pattern(`^(?:\s*(?:>|[-*+]\s|\d+[.)]\s)){` + fmt.Sprint(maxNesting+1) + `}`)
)

// checkShape refuses what would take the parser long.
func checkShape(lines []string) error {
	if len(lines) > maxLines {
		return fmt.Errorf("it has %d lines, and the limit is %d: split it", len(lines), maxLines)
	}
	for i, line := range lines {
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		deepItem := len(indent)+3*strings.Count(indent, "\t") > 4*maxNesting && bullet().MatchString(line)
		if deepItem || nesting().MatchString(line) {
			return fmt.Errorf("line %d is nested over %d deep: flatten it", i+1, maxNesting)
		}
	}
	return nil
}

func parseOutline(content string) (*outline, error) {
	o := &outline{lines: strings.Split(content, "\n")}
	if err := checkShape(o.lines); err != nil {
		return nil, err
	}
	skipped := 0
	if front := frontMatter().FindString(content); frontKey().MatchString(front) {
		skipped = strings.Count(strings.TrimSuffix(front, "\n"), "\n") + 1
	}
	// The parser reads a tidied copy that has the same lines.
	spaces := strings.NewReplacer("\u00a0", " ", "\u3000", "  ", "\u200b", "")
	for i, line := range o.lines {
		o.starts = append(o.starts, len(o.source))
		if i >= skipped {
			o.source = append(o.source, looseBox().ReplaceAllString(spaces.Replace(line), "$1- $2")...)
		}
		o.source = append(o.source, '\n')
	}
	blocks := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))
	o.root = &part{level: -1, end: len(o.lines)}
	o.addSections(blocks.Parse(text.NewReader(o.source)))
	return o, nil
}

func (o *outline) addSections(document ast.Node) {
	section := o.root
	for node := document.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Heading:
			heading := o.newPart(node, node, len(o.lines))
			heading.level = node.Level
			for ; section.level >= node.Level; section = section.parent {
				section.end = heading.first
			}
			section.adopt(heading)
			section = heading
		case *ast.List:
			o.addItems(section, node, len(o.lines))
		case *ast.Paragraph:
			o.paragraphs++
		}
	}
}

// addItems adds the items of a list whose parent ends at end.
func (o *outline) addItems(parent *part, list *ast.List, end int) {
	end = o.endOf(list, end)
	aside := false
	if lead := list.PreviousSibling(); lead != nil && lead.Kind() == ast.KindParagraph && lead.Lines().Len() > 0 {
		last := lead.Lines().At(lead.Lines().Len() - 1)
		aside = asideSection().Match(last.Value(o.source))
	}
	for node := list.FirstChild(); node != nil; node = node.NextSibling() {
		item := o.newPart(node, node.FirstChild(), o.endOf(node, end))
		item.aside = aside
		parent.adopt(item)
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			if nested, isList := child.(*ast.List); isList {
				o.addItems(item, nested, item.end)
			}
		}
	}
}

// newPart makes a part whose title is the first line of lead.
func (o *outline) newPart(node, lead ast.Node, end int) *part {
	p := &part{first: o.lineAt(node.Pos())}
	p.body = p.first + 1
	if lead != nil && lead.Lines().Len() > 0 && !lead.IsRaw() {
		line := lead.Lines().At(0)
		p.body = o.lineAt(line.Start) + 1
		p.box, p.title = cutBox(strings.TrimSpace(string(line.Value(o.source))))
	}
	// A very long line is a detail, and only its start is the title.
	if len(p.title) > maxMarked {
		p.title = clip(p.title, maxTitle, "…")
		p.body--
	}
	p.end = max(end, p.first+1, p.body)
	return p
}

func (o *outline) endOf(node ast.Node, parentEnd int) int {
	if next := node.NextSibling(); next != nil && next.Pos() >= 0 {
		return o.lineAt(next.Pos())
	}
	return parentEnd
}

func (o *outline) lineAt(offset int) int {
	next, _ := slices.BinarySearch(o.starts, offset+1)
	return max(0, next-1)
}

func (p *part) adopt(child *part) {
	child.parent = p
	p.children = append(p.children, child)
}

// find returns the outermost parts below p that match, leaving out all that is set aside.
func (p *part) find(matches func(*part) bool) (found []*part) {
	for _, child := range p.children {
		switch {
		case child.aside || !child.box.present && asideSection().MatchString(child.title):
		case matches(child):
			found = append(found, child)
		default:
			found = append(found, child.find(matches)...)
		}
	}
	return found
}

// within reports whether any part above p matches.
func (p *part) within(matches func(*part) bool) bool {
	return p.parent != nil && (matches(p.parent) || p.parent.within(matches))
}

// text returns some lines, without the indentation that they share and without rules and blank lines at the ends.
func (o *outline) text(first, end int) string {
	lines := slices.Clone(o.lines[min(first, end):end])
	shared := -1
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
		indent := len(lines[i]) - len(strings.TrimLeft(lines[i], " \t"))
		if lines[i] != "" && (shared < 0 || indent < shared) {
			shared = indent
		}
	}
	for i, line := range lines {
		if line != "" {
			lines[i] = line[shared:]
		}
	}
	return strings.Trim(strings.TrimSuffix(strings.TrimRight("\n"+strings.Join(lines, "\n"), "\n"), "\n---"), "\n")
}
