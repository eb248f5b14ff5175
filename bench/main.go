// Command bench times the built binaries with their default settings, beside their peers, and checks every reply.
//
//	cd bench && go run . [flags] [peers] [doors] [width] [scale] [nodes] [hook] [snapshots] [sql] [all]
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"
)

var (
	only    = flag.String("only", "", "run only the cases whose name holds this text")
	runTime = flag.Duration("time", time.Second, "the length of one run")
	runs    = flag.Int("runs", 3, "the number of runs, of which the median is shown")
	profile = flag.String("profile", "", "run the gateways in this process, and write a CPU profile to this file")
	stored  = flag.Int("actions", 1_000_000, "how many actions scale stores")
	soak    = flag.Duration("soak", 10*time.Minute, "how long scale takes to store them, at least")
)

var parts = map[string]func(*lab) error{"peers": comparePeers, "doors": compareDoors, "width": timeWidth, "scale": timeScale, "nodes": timeNodes, "hook": timeHook, "snapshots": timeSnapshots, "sql": timeSQL, "all": timeAll}

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	if len(names) == 0 {
		names = []string{"peers"}
	}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q; there are peers, doors, width, scale, nodes, hook, snapshots, sql and all", name)
		}
	}
	if *slowSync > 0 {
		return runWithSlowSyncs()
	}
	l := &lab{}
	defer l.close()
	if err := l.open(); err != nil {
		return err
	}
	for _, name := range names {
		if err := parts[name](l); err != nil {
			return err
		}
		fmt.Println()
	}
	return l.audit()
}

func selected(name string, callers int) bool {
	return strings.Contains(fmt.Sprint(name, " x", callers), *only)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
