// Command writ is the gateway, and the commands that operate it.
package main

import (
	"os"

	"writ.example/writ/internal/cli"
	"writ.example/writ/internal/x/heap"
)

func main() {
	heap.Tune()
	os.Exit(cli.Main())
}
