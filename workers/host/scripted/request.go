package scripted

import (
	"encoding/json"
	"strings"
)

// request reads the bodies of all three APIs, which differ little in what a script needs.
type request struct {
	Model    string `json:"model"`
	Messages []item `json:"messages"`
	Input    []item `json:"input"`
}

// item is a message, or a block within one.
type item struct {
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Text    string  `json:"text"`
	Content content `json:"content"`
	Output  content `json:"output"`
}

// content is a list of blocks, for which every API also takes a string.
type content []item

func (c *content) UnmarshalJSON(raw []byte) error {
	if raw[0] != '"' {
		return json.Unmarshal(raw, (*[]item)(c))
	}
	*c = content{{}}
	return json.Unmarshal(raw, &(*c)[0].Text)
}

func (c content) String() string {
	var text strings.Builder
	for _, block := range c {
		text.WriteString(block.Text)
	}
	return text.String()
}

func (r request) call() Call {
	var prompts, results []string
	for _, message := range append(r.Messages, r.Input...) {
		switch {
		case message.Role == "tool":
			results = append(results, message.Content.String())
		case message.Type == "function_call_output":
			results = append(results, message.Output.String())
		case message.Role == "user":
			for _, block := range message.Content {
				if block.Type == "tool_result" {
					results = append(results, block.Content.String())
				} else {
					prompts = append(prompts, block.Text)
				}
			}
		}
	}
	return Call{Prompt: strings.Join(prompts, "\n\n"), Step: len(results) + 1, Results: results, Model: r.Model}
}
