package main

import (
	"fmt"
	"slices"
	"strings"
)

// loads are the sizes of payload, each with its callers. The largest is just within the limit of a request.
var loads = []struct {
	size           string
	lines, callers int
}{{"1 KB", 10, 1}, {"1 KB", 10, 64}, {"10 MB", 9e4, 1}}

// compareDoors sets each MCP door beside REST, and a large write beside a read of the same size.
func compareDoors(l *lab) error {
	s, err := l.newSite("", "")
	if err != nil {
		return err
	}
	var all []comparison
	small, large := payload(10), payload(9e4)
	for _, way := range s.writesOverMCP(small) {
		all = append(all, comparison{way.name, 64, false, "0.8", way.open, []rival{{"REST", s.writeOverREST(small)}}})
	}
	read := []rival{{"relayed read", s.relays()["hosted"].reading("10 MB")}}
	return printComparisons(append(all, comparison{"Governed write, REST, 10 MB", 1, true, "3", s.writeOverREST(large), read}))
}

// timeWidth times each feature through each interface.
func timeWidth(l *lab) error {
	s, err := l.newSite("", "")
	if err != nil {
		return err
	}
	var all []benchCase
	for _, load := range loads {
		lines := payload(load.lines)
		for _, way := range append([]rival{{"Governed write, REST", s.writeOverREST(lines)}}, s.writesOverMCP(lines)...) {
			all = append(all, benchCase{way.name + ", " + load.size, load.callers, way.open})
		}
	}
	return printCases(slices.Concat(all, relayCases(s), missionCases(s), []benchCase{
		{"Governed write, REST, 1 KB, 10 rules", 64, l.underRules(10)},
		{"Governed write, REST, 1 KB, 1,000 rules", 64, l.underRules(1000)},
		{"Governed write that counts towards a cap, REST", 64, simply(s.cappedWrite)},
		{"Held write, approved and run, REST", 1, simply(s.approvedWrite)},
		{"Held write, approved and run, REST", 64, simply(s.approvedWrite)},
		{"Evidence with its inclusion proof, REST", 1, s.readEvidence},
	}))
}

// underRules times writes on a gateway with so many rules. Half are for other tools, and half look at this one's arguments.
func (l *lab) underRules(count int) opener {
	return func() (func() error, func(), error) {
		var more strings.Builder
		for n := strings.Count(rules, "{name:"); n < count; n++ {
			when := []string{`tool == "tool_%d" && args.force`, `tool == "create" && args.customer == "customer-%d"`}[n%2]
			fmt.Fprintf(&more, "    - {name: rule-%d, when: '"+when+"', effect: deny}\n", n, n)
		}
		s, err := l.newSite("", more.String())
		if err != nil {
			return nil, nil, err
		}
		return s.writeOverREST(payload(10))()
	}
}
