package openapi

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"writ.example/writ/internal/x/textfile"
	"writ.example/writ/internal/x/yamlfile"
)

// This file reads a description as a plain tree. Published descriptions break their specification in many small
// ways, so nothing is checked here: a part that has the wrong form counts as absent.

// A node is a value of the description. Its methods can be called on nil.
type node struct {
	// kind is that of JSON: one of { [ " 0 t f n.
	kind jsontext.Kind
	text string
	// names are an object's, in order. items are its values, or those of a list.
	names []string
	items []*node
	// places holds the index of each name, for an object that is too large to search.
	places map[string]int
}

const (
	maxDepth = 200
	// maxNodes is many times what the largest public descriptions have.
	maxNodes = 5_000_000
	fewNames = 16
)

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) index(name string) (int, bool) {
	if n.places != nil {
		at, found := n.places[name]
		return at, found
	}
	for at, known := range n.names {
		if known == name {
			return at, true
		}
	}
	return 0, false
}

// get returns the member at a path, or nil.
func (n *node) get(path ...string) *node {
	for _, name := range path {
		if !n.is('{') {
			return nil
		}
		at, found := n.index(name)
		if !found {
			return nil
		}
		n = n.items[at]
	}
	return n
}

// set gives an object a member, in place of any of that name.
func (n *node) set(name string, value *node) *node {
	if at, found := n.index(name); found {
		n.items[at] = value
		return n
	}
	n.names, n.items = append(n.names, name), append(n.items, value)
	if n.places == nil && len(n.names) > fewNames {
		n.places = map[string]int{}
	}
	for at := len(n.places); n.places != nil && at < len(n.names); at++ {
		n.places[n.names[at]] = at
	}
	return n
}

// members goes through an object, in order.
func (n *node) members(yield func(name string, value *node) bool) {
	for at := 0; n.is('{') && at < len(n.names) && yield(n.names[at], n.items[at]); at++ {
	}
}

func (n *node) list() []*node {
	if !n.is('[') {
		return nil
	}
	return n.items
}

// String returns the text of a string or a number.
func (n *node) String() string {
	if n.is('"') || n.is('0') {
		return n.text
	}
	return ""
}

// texts returns those of a list, or the one of a string.
func (n *node) texts() (all []string) {
	if n.is('"') {
		return []string{n.text}
	}
	for _, item := range n.list() {
		if item.is('n') {
			item = newText("null") // as in a list of types, where YAML needs quotes that people forget
		}
		all = append(all, item.String())
	}
	return all
}

func newObject() *node             { return &node{kind: '{'} }
func newText(text string) *node    { return &node{kind: '"', text: text} }
func newList(items ...*node) *node { return &node{kind: '[', items: items} }

// A document is a whole description.
type document struct {
	root   *node
	shapes map[*node]*shape
	// work counts the steps that references have led to, since a few lines of them can stand for any number.
	work int
}

// resolve follows references within the file. It returns the reference instead, if that leads elsewhere or nowhere.
func (d *document) resolve(n *node) (_ *node, unresolved string) {
	for range maxDepth {
		if unresolved = n.get("$ref").String(); unresolved == "" {
			return n, ""
		}
		pointer, isLocal := strings.CutPrefix(unresolved, "#/")
		if !isLocal {
			break
		}
		n = d.root
		for step := range strings.SplitSeq(pointer, "/") {
			if plain, err := url.PathUnescape(step); err == nil {
				step = plain
			}
			if at, err := strconv.Atoi(step); err == nil && at >= 0 && at < len(n.list()) {
				n = n.items[at]
			} else {
				n = n.get(pointerEscapes.Replace(step))
			}
		}
		if n == nil {
			break
		}
	}
	return nil, unresolved
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// parse reads JSON or YAML.
func parse(path string, raw []byte) (*node, error) {
	text, err := textfile.Decode(path, raw)
	if err != nil {
		return nil, err
	}
	// No YAML description begins with a slash, and JSON's error names a comment for what it is.
	if start := bytes.TrimSpace(text); !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("/")) {
		return parseYAML(path, text)
	}
	r := jsonReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	root, err := r.read()
	if err == nil {
		if _, err = r.ReadToken(); errors.Is(err, io.EOF) {
			return root, nil
		}
		err = errors.New("there is more after the description's last }")
	}
	at := int(r.InputOffset())
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, err = int(fault.ByteOffset), fault.Err
	}
	return nil, textfile.Errorf(path, textfile.Line(text, min(at, len(text))), "cannot be read as JSON: %v", err)
}

var errTooLarge = errors.New("the description is nested too deeply, or has too many values")

type jsonReader struct {
	*jsontext.Decoder
	nodes int
}

func (r *jsonReader) read() (*node, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.nodes++; r.nodes > maxNodes || r.StackDepth() > maxDepth {
		return nil, errTooLarge
	}
	n := &node{kind: token.Kind(), text: token.String()}
	if n.kind != '{' && n.kind != '[' {
		return n, nil
	}
	for r.PeekKind() != '}' && r.PeekKind() != ']' {
		var name string
		if n.kind == '{' {
			if token, err = r.ReadToken(); err != nil {
				return nil, err
			}
			name = token.String()
		}
		value, err := r.read()
		if err != nil {
			return nil, err
		}
		if n.kind == '{' {
			n.set(name, value)
		} else {
			n.items = append(n.items, value)
		}
	}
	_, err = r.ReadToken()
	return n, err
}

// parseYAML does not use the parser of writ.yaml, which has no room for a description of megabytes.
func parseYAML(path string, text []byte) (*node, error) {
	var parsed yaml.Node
	if err := yaml.Unmarshal(text, &parsed); err != nil {
		// For a small file, the other has words for a tab or a pasted space, and always gives the line.
		if len(text) < 1<<20 {
			if _, clearer := yamlfile.Parse(path, text); clearer != nil {
				return nil, clearer
			}
		}
		return nil, errors.New(path + ": cannot be read as YAML: " + strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(parsed.Content) == 0 {
		return nil, nil
	}
	r := yamlReader{anchored: map[*yaml.Node]*node{}}
	root := r.read(parsed.Content[0], 0)
	if r.tooLargeAt != 0 {
		return nil, textfile.Errorf(path, r.tooLargeAt, "%v", errTooLarge)
	}
	return root, nil
}

type yamlReader struct {
	// anchored holds each anchor's value once that has ended. An alias shares it.
	anchored          map[*yaml.Node]*node
	nodes, tooLargeAt int
}

func (r *yamlReader) read(from *yaml.Node, depth int) *node {
	if r.nodes++; r.nodes > maxNodes || depth > maxDepth {
		r.tooLargeAt = from.Line
		return nil
	}
	n := newList()
	switch from.Kind {
	case yaml.AliasNode:
		return r.anchored[from.Alias]
	case yaml.ScalarNode:
		n = scalarOf(from)
	case yaml.MappingNode:
		n = newObject()
		for at := 0; at+1 < len(from.Content); at += 2 {
			if key, value := from.Content[at], r.read(from.Content[at+1], depth+1); key.Tag == "!!merge" {
				r.merge(n, value)
			} else {
				n.set(key.Value, value)
			}
		}
	default:
		for _, item := range from.Content {
			n.items = append(n.items, r.read(item, depth+1))
		}
	}
	if from.Anchor != "" {
		r.anchored[from] = n
	}
	return n
}

func (r *yamlReader) merge(into, from *node) {
	for _, source := range append([]*node{from}, from.list()...) {
		for name, value := range source.members {
			if r.nodes++; r.nodes > maxNodes {
				return // the next value reports it
			}
			if into.get(name) == nil {
				into.set(name, value)
			}
		}
	}
}

// scalarOf keeps as text what JSON has no word for, such as a date or 007.
func scalarOf(from *yaml.Node) *node {
	switch tag := from.ShortTag(); {
	case tag == "!!null":
		return &node{kind: 'n', text: "null"}
	case tag == "!!bool" && strings.EqualFold(from.Value, "true"):
		return &node{kind: 't', text: "true"}
	case tag == "!!bool":
		return &node{kind: 'f', text: "false"}
	case (tag == "!!int" || tag == "!!float") && jsontext.Value(from.Value).IsValid():
		return &node{kind: '0', text: from.Value}
	}
	return newText(from.Value)
}
