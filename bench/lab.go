package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"writ.example/writ/internal/x/heap"
)

// A lab holds the built programs, and the loopback targets that count the writes which reach them.
type lab struct {
	dir, serviceURL, mcpURL string
	// proposed counts the writes that callers asked for, and received those that the targets saw.
	proposed, received, leftWaiting atomic.Int64
	cleanups                        []func()
}

func (l *lab) open() (err error) {
	if l.dir, err = os.MkdirTemp("", "writ-bench-"); err != nil {
		return err
	}
	l.onClose(func() { _ = os.RemoveAll(l.dir) })
	service := startTarget(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet { // Writ reads how a write has left its record
			id, _ := strconv.Atoi(path.Base(r.URL.Path))
			fmt.Fprintf(w, `{"id":%d}`, id)
			return
		}
		fmt.Fprintf(w, `{"id":%d}`, l.received.Add(1))
	})
	mcp := startTarget(l.serveMCP)
	l.onClose(service.Close)
	l.onClose(mcp.Close)
	l.serviceURL, l.mcpURL = service.URL, mcp.URL
	if err := l.build("..", "./cmd/..."); err != nil || *profile == "" {
		return err
	}
	heap.Tune()
	file, err := os.Create(*profile)
	if err != nil {
		return err
	}
	l.onClose(func() { pprof.StopCPUProfile(); _ = file.Close() })
	return pprof.StartCPUProfile(file)
}

func (l *lab) build(module, packages string) error {
	return runIn(module, "go", "build", "-o", l.dir+string(filepath.Separator), packages)
}

func runIn(dir string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// startServer runs a program until the lab closes, and waits until it accepts connections at the address that it is given.
func (l *lab) startServer(command func(address string) *exec.Cmd) (url string, pid int, _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", 0, err
	}
	address := listener.Addr().String()
	cmd := command(address)
	var said bytes.Buffer
	cmd.Stderr = &said
	if err := errors.Join(listener.Close(), cmd.Start()); err != nil {
		return "", 0, err
	}
	stop := sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	l.onClose(stop)
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return "http://" + address, cmd.Process.Pid, conn.Close()
		}
	}
	stop()
	return "", 0, fmt.Errorf("%s did not start: %s", cmd, &said)
}

func (l *lab) audit() error {
	if proposed, received := l.proposed.Load()-l.leftWaiting.Load(), l.received.Load(); proposed != received {
		return fmt.Errorf("%d writes were proposed, and the targets received %d", proposed, received)
	}
	return nil
}

func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

// residentMB returns a process's memory, as ps gives it.
func residentMB(pid int) (float64, error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	return kibibytes * 1024 / 1e6, err
}
