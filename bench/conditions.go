package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"
)

// These flags give Writ and its peers the disks, networks and callers that users have.
var (
	slowSync = flag.Duration("sync", 0, "make every sync of every process take this much longer; needs strace")
	distance = flag.Duration("distance", 0, "the round trip to the targets; a new connection costs two more, as with TLS")
	pause    = flag.Duration("pause", 0, "how long each caller waits before a call, which is not timed")
)

// runWithSlowSyncs runs this program again under strace, which stops it and its descendants at their syncs and nowhere else.
func runWithSlowSyncs() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	const syncs = "fsync,fdatasync"
	args := []string{"--follow-forks", "--seccomp-bpf", "--quiet=all", "--output=" + os.DevNull, "--trace=" + syncs,
		fmt.Sprintf("--inject=%s:delay_exit=%d", syncs, slowSync.Microseconds()), self}
	flag.Visit(func(f *flag.Flag) {
		if f.Name != "sync" {
			args = append(args, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	cmd := exec.Command("strace", append(args, flag.Args()...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// startTarget serves at the distance that the flag gives.
func startTarget(serve http.HandlerFunc) *httptest.Server {
	if *distance == 0 {
		return httptest.NewServer(serve)
	}
	type owedKey struct{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handshake := r.Context().Value(owedKey{}).(*time.Duration)
		time.Sleep(*distance + *handshake)
		*handshake = 0
		serve(w, r)
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, owedKey{}, new(2**distance))
	}
	server.Start()
	return server
}
