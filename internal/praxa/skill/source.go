package skill

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/yamlfile"
)

// toJSON returns a part of a skill's file as JSON, with numbers as they were written.
func toJSON(file *yamlfile.File, node ast.Node) (_ jsontext.Value, err error) {
	switch n := node.(type) {
	case nil:
		return nil, file.Errorf(nil, "the file is empty; a skill needs an id, a version, a description and steps")
	case *ast.MappingNode:
		members := make(rawjson.Object, len(n.Values))
		for i, entry := range n.Values {
			if _, plain := entry.Key.(ast.ScalarNode); !plain || entry.Key.IsMergeKey() || entry.Key.Type() == ast.AnchorType || entry.Key.Type() == ast.AliasType {
				return toJSON(file, entry.Key)
			}
			members[i].Name = entry.Key.GetToken().Value
			if members[i].Value, err = toJSON(file, entry.Value); err != nil {
				return nil, err
			}
		}
		return members.JSON(), nil
	case *ast.SequenceNode:
		items := make([]jsontext.Value, len(n.Values))
		for i, item := range n.Values {
			if items[i], err = toJSON(file, item); err != nil {
				return nil, err
			}
		}
		return rawjson.Array(items...), nil
	case *ast.StringNode:
		// The library takes 1e3, and an integer of over 64 bits, for text.
		if written := jsontext.Value(n.Value); strings.TrimSpace(n.Token.Origin) == n.Value && written.Kind() == '0' && written.IsValid() {
			return written, nil
		}
		return rawjson.Quote(n.Value), nil
	case *ast.LiteralNode:
		return rawjson.Quote(n.Value.Value), nil
	case *ast.BoolNode:
		return jsontext.Value(strconv.FormatBool(n.Value)), nil
	case *ast.NullNode:
		return jsontext.Value("null"), nil
	case *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode:
		written := jsontext.Value(node.GetToken().Value)
		if !written.IsValid() {
			return nil, file.Errorf(node, "%s can be read in several ways; write a plain decimal number, or put it in quotes", written)
		}
		return written, nil
	default:
		return nil, file.Errorf(node, "a skill has no anchors or aliases; put a text that starts with &, *, ? or << in quotes")
	}
}
