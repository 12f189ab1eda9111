package tasklist

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// Limits of an issue's body, and of each comment. The parser's time grows faster than the count of these signs.
const (
	maxIssueBytes = 256 << 10
	maxIssueSigns = 10_000
)

// Comment is a comment on an issue, by somebody whose word is part of the task.
type Comment struct{ Author, Body string }

// ReadIssue reads what a person sees of an issue. One without a checklist or headed tasks is one task.
func ReadIssue(title, body string, comments []Comment) (*List, error) {
	var seen sight
	title = strings.TrimSpace(seen.characters(title))
	body, err := seen.markdown(body)
	if err != nil {
		return nil, err
	}
	list, err := readMarkdown(body)
	if err != nil {
		return nil, err
	}
	// In an issue, steps are mostly those that reproduce a bug.
	steps := list.Kind == Headed && !taskLabel().MatchString(list.Tasks[0].Title)
	if list.Kind == Prose || steps {
		task := Task{Number: "issue", Fixed: true, Title: title, Details: list.Whole}
		list = &List{Kind: Single, Tasks: []Task{task}, Whole: list.Whole}
	}
	list.Title = title
	var said []string
	for _, comment := range comments {
		text, err := seen.markdown(comment.Body)
		if err != nil {
			list.notef("a comment by %s is left out: %v", comment.Author, err)
		} else if text = strings.TrimSpace(text); text != "" {
			said = append(said, seen.characters(comment.Author)+" commented:\n"+text)
		}
	}
	list.Around = paragraphs(list.Around, paragraphs(said...))
	list.Whole = paragraphs(list.Whole, paragraphs(said...))
	if seen.passages+seen.invisible > 0 {
		list.notef("what its page does not show is left out (hidden passages: %d, invisible characters: %d)",
			seen.passages, seen.invisible)
	}
	return checked(list, nil)
}

// sight takes out of a text what a forge's page does not show, and counts it.
type sight struct{ passages, invisible int }

func (s *sight) characters(content string) string {
	last := ' '
	return strings.Map(func(r rune) rune {
		// Some scripts and emoji need one of these after a character.
		joins := strings.ContainsRune("\u200c\u200d\ufe0f", r) && last > unicode.MaxASCII && !isInvisible(last)
		last = r
		if isInvisible(r) && !joins {
			s.invisible++
			return -1
		}
		return r
	}, plainLines(content))
}

func isInvisible(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r,
		unicode.Cc, unicode.Cf, unicode.Co, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

const attributeForm = `\s*([^\s"'<>=]+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]+))?`

var (
	unshownHTML = pattern(`(?s)<!--.*?(?:-->|\z)|<\?.*?(?:\?>|\z)|<!\[CDATA\[.*?(?:\]\]>|\z)|<![a-z].*?(?:>|\z)|` +
		`<script\b.*?(?:</script>|\z)|<style\b.*?(?:</style>|\z)`)
	attribute = pattern(attributeForm)
	openTag   = pattern(`<[a-z][\w-]*[\s/](?:"[^"]*"|'[^']*'|[^>])*(?:>|\z)`)
	imageText = pattern(`!\[[^\]]+\]\(`)
)

func (s *sight) markdown(content string) (string, error) {
	signs := 0
	for _, sign := range []string{"<", "[", "`", "*", "_"} {
		signs += strings.Count(content, sign)
	}
	if len(content) > maxIssueBytes || signs > maxIssueSigns {
		return "", fmt.Errorf("it is over %d KiB, or has over %d of the signs <[`*_: save what matters, and use --file",
			maxIssueBytes>>10, maxIssueSigns)
	}
	content = s.characters(content)
	if err := checkShape(strings.Split(content, "\n")); err != nil {
		return "", err
	}
	document := goldmark.DefaultParser().Parse(text.NewReader([]byte(content)))
	var unsure []ast.Node
	linked := map[string]bool{}
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		switch node := node.(type) {
		case *ast.Link:
			linked[string(node.Destination)] = true
		case *ast.HTMLBlock, *ast.RawHTML, *ast.LinkReferenceDefinition:
			if entering {
				unsure = append(unsure, node)
			}
		}
		return ast.WalkContinue, nil
	})
	var shown strings.Builder
	from := 0
	for _, node := range unsure {
		start, stop := spanOf(node)
		if start < from {
			continue
		}
		shown.WriteString(content[from:start])
		from = stop
		definition, defines := node.(*ast.LinkReferenceDefinition)
		switch {
		case !defines:
			shown.WriteString(s.html(content[start:stop]))
		case linked[string(definition.Destination)] && len(definition.Title) == 0:
			shown.WriteString(content[start:stop])
		default:
			s.passages++
		}
	}
	shown.WriteString(content[from:])
	return imageText().ReplaceAllString(shown.String(), "![]("), nil
}

func (s *sight) html(content string) string {
	s.passages += len(unshownHTML().FindAllStringIndex(content, -1))
	return openTag().ReplaceAllStringFunc(unshownHTML().ReplaceAllString(content, ""), bareTag)
}

// bareTag leaves a tag no attribute but a link's or an image's address.
func bareTag(tag string) string {
	end := strings.IndexAny(tag, " \t\n/>")
	bare := []string{tag[:end]}
	for _, match := range attribute().FindAllStringSubmatch(tag[end:], -1) {
		name := strings.ToLower(match[1])
		if (name == "href" || name == "src") && len(strings.Fields(match[0])) == 1 {
			bare = append(bare, match[0])
		}
	}
	return strings.Join(bare, "") + ">"
}

// spanOf returns where a node's text starts and stops, or -1 if it has none.
func spanOf(node ast.Node) (start, stop int) {
	var lines *text.Segments
	if inline, isInline := node.(*ast.RawHTML); isInline {
		lines = inline.Segments
	} else {
		lines = node.Lines()
	}
	if lines.Len() == 0 {
		return -1, -1
	}
	stop = lines.At(lines.Len() - 1).Stop
	if block, isBlock := node.(*ast.HTMLBlock); isBlock && block.HasClosure() {
		stop = block.ClosureLine.Stop
	}
	return lines.At(0).Start, stop
}
