package yamlfile

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/textfile"
)

// The library takes hundreds of bytes for a token, keeps each node's whole path,
// and copies a mapping once for each of its keys. So these are checked before it parses.
const (
	maxMarks    = 500_000
	maxKeys     = 10_000
	maxKeyBytes = 1024
	// maxPathBytes bounds the keys that lead to a value, together.
	maxPathBytes = 2 * maxKeyBytes
)

// checkMarks bounds the number of tokens, each of which starts or ends at such a mark.
func (f *File) checkMarks(text []byte) error {
	marks := 0
	for at, c := range text {
		if strings.IndexByte(`[]{},:-?&*!#|>"'%`, c) < 0 {
			continue
		}
		if marks++; marks > maxMarks {
			return textfile.Errorf(f.Path, textfile.Line(text, at), "the file is over the limit of %d punctuation marks", maxMarks)
		}
	}
	return nil
}

// A level is a mapping or sequence that is open.
type level struct {
	// column is zero within brackets, where indentation means nothing.
	column, keys int
	// outer is the length of the path to the level, and key that of its latest key.
	outer, key int
}

func (f *File) checkTokens(tokens token.Tokens) error {
	open := []level{{column: -1}}
	top := func() *level { return &open[len(open)-1] }
	push := func(column int) { open = append(open, level{column: column, outer: top().outer + top().key}) }
	indent := func(column int) {
		for column = max(column, 1); top().column > column; {
			open = open[:len(open)-1]
		}
		if top().column != 0 && top().column < column {
			push(column)
		}
	}
	for _, t := range tokens {
		switch t.Type {
		case token.TagType:
			// YAML takes the "!" of an unquoted condition for a tag, and drops it.
			return textfile.Errorf(f.Path, t.Position.Line, `a value that starts with "!" must be in quotes`)
		case token.SequenceStartType, token.MappingStartType:
			push(0)
		case token.SequenceEndType, token.MappingEndType:
			if top().column == 0 {
				open = open[:len(open)-1]
			}
		case token.SequenceEntryType, token.MappingKeyType:
			indent(t.Position.Column)
		case token.MappingValueType:
			if key := t.Prev; key != nil {
				indent(key.Position.Column)
				top().keys, top().key = top().keys+1, len(key.Value)
			}
		}
		switch at := top(); {
		case len(open)-1 > rawjson.MaxDepth:
			return textfile.Errorf(f.Path, t.Position.Line, "this is nested more than %d levels deep", rawjson.MaxDepth)
		case at.keys > maxKeys:
			return textfile.Errorf(f.Path, t.Position.Line, "a mapping is over the limit of %d keys", maxKeys)
		case at.key > maxKeyBytes || at.outer > maxPathBytes:
			return textfile.Errorf(f.Path, t.Position.Line, "a key is over %d bytes, or the keys around it are over %d", maxKeyBytes, maxPathBytes)
		}
	}
	return nil
}

// checkAliases refuses a file whose aliases stand for more than [rawjson.MaxBytes], as a few lines can.
func (f *File) checkAliases() error {
	if f.Root == nil {
		return nil
	}
	x := expansion{file: f, anchors: map[string]int{}}
	ast.Walk(&x, f.Root)
	return x.err
}

// nodeBytes is what a value counts for beside its text.
const nodeBytes = 32

// An expansion measures a document as if its aliases were written out.
type expansion struct {
	file *File
	// anchors holds the size of each anchor's value, or zero until that has ended.
	anchors        map[string]int
	size, repeated int
	err            error
}

func (x *expansion) Visit(node ast.Node) ast.Visitor {
	if x.err != nil || node == nil {
		return nil
	}
	x.size += nodeBytes + len(node.GetToken().Value)
	switch n := node.(type) {
	case *ast.AnchorNode:
		name, before := n.Name.GetToken().Value, x.size
		// The library would give the later value to the earlier aliases too.
		if _, taken := x.anchors[name]; taken {
			x.err = x.file.Errorf(n, "there is another anchor &%s; give each a name of its own", name)
		}
		x.anchors[name] = 0
		ast.Walk(x, n.Value)
		x.anchors[name] = nodeBytes + x.size - before
		return nil
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		x.size, x.repeated = x.size+x.anchors[name], x.repeated+x.anchors[name]
		if x.anchors[name] == 0 {
			x.err = x.file.Errorf(n, "no anchor &%s ends before this; put a text that starts with * in quotes", name)
		} else if x.repeated > rawjson.MaxBytes {
			x.err = x.file.Errorf(n, "the aliases stand for more than %d MiB", rawjson.MaxBytes>>20)
		}
		return nil
	}
	return x
}
