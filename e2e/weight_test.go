package e2e

import (
	"os/exec"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

// One import of OTLP's generated requests would bring it back.
func TestWritLinksNoGRPC(t *testing.T) {
	t.Parallel()
	Lacks(t, output(t, exec.Command("go", "list", "-deps", "../cmd/writ")), "google.golang.org/grpc")
}
