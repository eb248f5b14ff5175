package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
)

// A rival is one way to do a comparison's work.
type rival struct {
	name string
	open opener
}

// A comparison sets Writ beside the best of some peers.
type comparison struct {
	name    string
	callers int
	// byLatency compares the median time, and not the rate.
	byLatency bool
	goal      string
	writ      opener
	peers     []rival
}

// lazily starts something when a case that is selected first needs it.
func lazily[T any](start func() (T, error), then func(T) opener) opener {
	return func() (func() error, func(), error) {
		started, err := start()
		if err != nil {
			return nil, nil, err
		}
		return then(started)()
	}
}

func comparePeers(l *lab) error {
	s, err := l.newSite("", "")
	if err = cmp.Or(err, l.build(".", "./peers/...")); err != nil {
		return err
	}
	postgres := sync.OnceValues(l.startPostgres)
	onPostgres := func() (*site, error) {
		database, err := postgres()
		if err != nil {
			return nil, err
		}
		return l.newSite(database, "")
	}
	peer := func(name string, arguments func() ([]string, error)) func() (string, error) {
		return sync.OnceValues(func() (string, error) {
			args, err := arguments()
			if err != nil {
				return "", err
			}
			url, _, err := l.startServer(func(address string) *exec.Cmd { return s.command(name, append([]string{address}, args...)...) })
			return url, err
		})
	}
	order := payload(1)
	dbos := func(name string, database func() (string, error)) rival {
		return rival{name, lazily(peer("dbos", func() ([]string, error) {
			address, err := database()
			return []string{l.serviceURL, address}, err
		}), func(url string) opener { return l.writeTo(url, "", order) })}
	}
	dbosSQLite := dbos("DBOS on SQLite", func() (string, error) { return filepath.Join(l.dir, "dbos.db"), nil })
	dbosPostgres := dbos("DBOS on PostgreSQL", postgres)
	proxy := peer("proxy", func() ([]string, error) { return []string{l.mcpURL}, nil })
	hosted := s.overHTTP(s.url + "/mcp/servers/bench")
	bareRead := []rival{{"ReverseProxy", lazily(proxy, func(url string) opener { return s.overHTTP(url).reading("100 B") })}}
	node := sync.OnceValues(func() (string, error) {
		return filepath.Join("peers", "node"), runIn(filepath.Join("peers", "node"), "npm", "ci")
	})
	minimal := func(dir string) *exec.Cmd { return exec.Command("node", filepath.Join(dir, "minimal.mjs")) }
	commander := func() *exec.Cmd { return s.command("commander-mcp-server") }

	if err := printComparisons([]comparison{
		{"Governed write, SQLite", 64, false, "5", s.writeOverREST(order), []rival{dbosSQLite, dbosPostgres}},
		{"Governed write, SQLite", 1, false, "2", s.writeOverREST(order), []rival{dbosSQLite, dbosPostgres}},
		{"Governed write, PostgreSQL", 64, false, "4", lazily(onPostgres, func(s *site) opener { return s.writeOverREST(order) }), []rival{dbosPostgres}},
		{"Relayed read over HTTP", 64, false, "0.9", hosted.reading("100 B"), bareRead},
		{"Relayed read over HTTP, latency", 1, true, "", hosted.reading("100 B"), bareRead},
		{"Relayed read, `/mcp/all`", 64, false, "0.9", s.overHTTP(s.url + "/mcp/all").prefixed("bench_").reading("100 B"), bareRead},
		{"`writ wrap URL` read, latency", 1, true, "0.5", s.stdio("wrap", "--name", "bench", s.mcpURL).reading("100 B"), []rival{
			{"supergateway", lazily(node, func(dir string) opener {
				program := filepath.Join(dir, "node_modules", "supergateway", "dist", "index.js")
				return overStdio(func() *exec.Cmd {
					return exec.Command("node", program, "--streamableHttp", l.mcpURL, "--logLevel", "none")
				}).reading("100 B")
			})},
		}},
		{"`commander-mcp-server`, start to `tools/list`", 1, true, "0.05", starting(commander), []rival{
			{"TypeScript SDK", lazily(node, func(dir string) opener { return starting(func() *exec.Cmd { return minimal(dir) }) })},
		}},
	}); err != nil {
		return err
	}
	const memory = "`commander-mcp-server`, memory"
	if !selected(memory, 1) {
		return nil
	}
	dir, err := node()
	own, errOwn := memoryAfterListing(commander())
	other, errOther := memoryAfterListing(minimal(dir))
	if err = cmp.Or(err, errOwn, errOther); err == nil {
		fmt.Printf("| %s | 1 | %.0f MB | TypeScript SDK, %.0f MB | %.2f | 0.33 |\n", memory, own, other, own/other)
	}
	return err
}

func printComparisons(all []comparison) error {
	fmt.Println("| Work | Callers | Writ | Beside | Ratio | Goal |\n|---|--:|--:|---|--:|--:|")
	for _, c := range all {
		if selected(c.name, c.callers) {
			if err := c.print(); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

// print gives each side's median, and the median of the ratios of runs that were made one after the other.
func (c comparison) print() error {
	kinds := []opener{c.writ}
	for _, peer := range c.peers {
		kinds = append(kinds, peer.open)
	}
	all, err := measure(c.callers, kinds...)
	if err != nil {
		return err
	}
	value, format := func(m measurement) float64 { return m.rate }, "%.0f/s"
	if c.byLatency {
		value, format = func(m measurement) float64 { return milliseconds(m.median) }, "%.2f ms"
	}
	median := func(n int) float64 { return value(middle(all[n], value)) }
	best := 1
	for n := 2; n < len(all); n++ {
		if median(n) > median(best) != c.byLatency {
			best = n
		}
	}
	var ratios []float64
	for run := range all[0] {
		ratios = append(ratios, value(all[0][run])/value(all[best][run]))
	}
	fmt.Printf("| %s | %d | "+format+" | %s, "+format+" | %.3g | %s |\n",
		c.name, c.callers, median(0), c.peers[best-1].name, median(best), middle(ratios, func(r float64) float64 { return r }), c.goal)
	return nil
}

func listTools(cmd *exec.Cmd) (*stdioHost, error) {
	h, err := startStdio(cmd)
	if err != nil {
		return nil, err
	}
	return h, h.call("tools/list", []byte("{}"), "inputSchema")
}

// starting times a server from its start to its list of tools. It is killed, so that its way of ending does not count.
func starting(command func() *exec.Cmd) opener {
	return simply(func() error {
		h, err := listTools(command())
		if h != nil {
			_ = h.cmd.Process.Kill()
			h.close()
		}
		return err
	})
}

func memoryAfterListing(cmd *exec.Cmd) (float64, error) {
	h, err := listTools(cmd)
	if err != nil {
		return 0, err
	}
	defer h.close()
	return residentMB(cmd.Process.Pid)
}
