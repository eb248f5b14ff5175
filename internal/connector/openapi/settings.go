package openapi

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"writ.example/writ/internal/x/terminal"
)

// This file writes YAML that a person would: keys in a fixed order, and what is small on one line.

// settings are a mapping that is written on one line, and a block one that has a line for each key.
type (
	settings []setting
	block    settings
)

type setting struct {
	key   string
	value any
}

// A variable is text whose ${NAME} the gateway fills in. In any other text, that stays as it is.
type variable string

// with adds a setting, unless its value is an empty text, list or mapping.
func (s settings) with(key string, value any) settings {
	if v := reflect.ValueOf(value); (v.Kind() == reflect.String || v.Kind() == reflect.Slice) && v.Len() == 0 {
		return s
	}
	return append(slices.Clip(s), setting{key, value})
}

// bareExponent matches a number such as 1e-7, which writ.yaml would take for text unless it has a point.
var bareExponent = regexp.MustCompile(`^(-?\d+)([eE])`)

func yamlOf(value any) *yaml.Node {
	switch v := value.(type) {
	case string:
		return yamlText(strings.ReplaceAll(v, "${", "$${"))
	case variable:
		return yamlText(string(v))
	case *node:
		if v.is('0') {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: bareExponent.ReplaceAllString(v.text, "$1.0$2")}
		}
		if !v.is('"') {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
		}
		return yamlOf(v.text)
	case []string:
		return yamlList(v)
	case []*node:
		return yamlList(v)
	case []settings:
		return yamlList(v)
	case block:
		mapping := yamlOf(settings(v))
		mapping.Style = 0
		return mapping
	case settings:
		mapping := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		for _, s := range v {
			mapping.Content = append(mapping.Content, yamlOf(s.key), yamlOf(s.value))
		}
		return mapping
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
}

func yamlList[T any](items []T) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, yamlOf(item))
	}
	return list
}

// plainText is what every parser reads as it stands, also between brackets.
var plainText = regexp.MustCompile(`^[A-Za-z_/]([A-Za-z0-9_ ./-]*[A-Za-z0-9_./])?$`)

func yamlText(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	switch {
	case plainText.MatchString(text) && !strings.Contains(text, " -"):
		n.Style = 0
	case strings.ContainsAny(text, `"\`) && terminal.Line(text) == text:
		n.Style = yaml.SingleQuotedStyle
	}
	return n
}

// An output is the text of a writ.yaml.
type output struct {
	strings.Builder
	err error
}

// comment writes one line. Nothing in the text can end that, or hide.
func (o *output) comment(indent int, text string) {
	o.line(indent, "# "+text)
}

func (o *output) line(indent int, text string) {
	if text != "" {
		o.WriteString(strings.Repeat("  ", indent) + terminal.Line(text))
	}
	o.WriteByte('\n')
}

func (o *output) block(indent int, b block) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(yamlOf(b)); err != nil {
		o.err = err
	}
	for line := range strings.Lines(text.String()) {
		o.line(indent, strings.TrimSuffix(line, "\n"))
	}
}
