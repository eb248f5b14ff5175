package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/praxa/memory"
	v8 "writ.example/writ/internal/praxa/v8"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/textfile"
	"writ.example/writ/toolset"
)

func memoryCommand() *cobra.Command {
	return group("memory", "Fill and empty the memory that agents query", addMemoryCommand(), importMemoryCommand(), forgetMemoryCommand())
}

// withMemory runs a command on the caller's own entries, or with --shared on the tenant's.
func withMemory(cmd *cobra.Command, run func(c *client.Client, shared bool, args []string) error) *cobra.Command {
	shared := cmd.Flags().Bool("shared", false, "the entries of the whole tenant, and not your own; takes an admin")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		role := identity.Agent
		if *shared {
			role = identity.Admin
		}
		c, err := connect(cmd.Context(), role)
		if err != nil {
			return err
		}
		return run(c, *shared, args)
	}
	return withJSON(cmd)
}

func entryFlags(cmd *cobra.Command) *memory.Entry {
	var entry memory.Entry
	cmd.Flags().StringVar(&entry.Compartment, "compartment", "", "the `name` of the partition; a query sees only one")
	cmd.Flags().StringVar(&entry.Class, "class", "semantic", "the `class` of memory")
	cmd.Flags().StringVar(&entry.Purpose, "purpose", "", "the only `purpose` for which it is returned (default any)")
	return &entry
}

func addMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add TEXT --compartment NAME", Short: "Remember a text, and print its id", Args: arguments(1, 1)}
	entry := entryFlags(cmd)
	return withMemory(cmd, func(c *client.Client, shared bool, args []string) error {
		entry.Content = args[0]
		if err := entry.Validate(); err != nil {
			return err
		}
		added, err := postMemory[memory.Added](cmd.Context(), c, v8.AddMemoryPath, memory.Addition{Entries: []memory.Entry{*entry}, Shared: shared})
		if err != nil {
			return err
		}
		return show(cmd, added, func(out io.Writer) { printTable(out, [][]string{added.EntryIDs}) })
	})
}

func importMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Remember the entries of a file", Args: arguments(1, 1),
		Long: "Remember the entries of a file, or with - of standard input. It holds JSON Lines or a JSON array, of objects with content and\n" +
			"optionally compartment, class, purpose and embedding; the flags fill in what is left out. Nothing is stored unless every\n" +
			"entry is sound, and importing an entry again adds nothing.",
	}
	defaults := entryFlags(cmd)
	return withMemory(cmd, func(c *client.Client, shared bool, args []string) error {
		entries, err := readEntries(cmd, args[0], *defaults)
		if err != nil {
			return err
		}
		var total memory.Added
		for rest := entries; len(rest) > 0; {
			batch := firstBatch(rest)
			added, err := postMemory[memory.Added](cmd.Context(), c, v8.AddMemoryPath, memory.Addition{Entries: batch, Shared: shared})
			if err != nil {
				return fmt.Errorf("after %d of %d entries: %w; it is safe to import the file again", len(total.EntryIDs), len(entries), err)
			}
			rest, total.EntryIDs, total.New = rest[len(batch):], append(total.EntryIDs, added.EntryIDs...), total.New+added.New
		}
		return show(cmd, total, func(out io.Writer) {
			fmt.Fprintf(out, "%d added, %d there already\n", total.New, len(entries)-total.New)
		})
	})
}

func readEntries(cmd *cobra.Command, path string, defaults memory.Entry) (_ []memory.Entry, err error) {
	var raw []byte
	if path == "-" {
		path = "standard input"
		raw, err = textfile.ReadFrom(path, cmd.InOrStdin(), memory.MaxFileBytes)
	} else {
		raw, err = textfile.Read(path, memory.MaxFileBytes)
	}
	if err != nil {
		return nil, err
	}
	return memory.ParseFile(path, raw, defaults)
}

// firstBatch returns the entries that are sure to fit in one request, however they are escaped.
func firstBatch(entries []memory.Entry) []memory.Entry {
	const escapedByte, longestNumber, otherFields = 6, 25, 3 << 10
	size := 0
	for n, entry := range entries {
		if size += escapedByte*len(entry.Content) + longestNumber*len(entry.Embedding) + otherFields; size > rawjson.MaxBytes || n == memory.MaxBatch {
			return entries[:n]
		}
	}
	return entries
}

func forgetMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget {ID... | --compartment NAME}", Short: "Forget entries, or a whole compartment", Args: arguments(0, memory.MaxBatch)}
	compartment := cmd.Flags().String("compartment", "", "forget every entry of the partition with this `name`")
	return withMemory(cmd, func(c *client.Client, shared bool, ids []string) error {
		if (len(ids) == 0) == (*compartment == "") {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		forgotten, err := postMemory[memory.Forgotten](cmd.Context(), c, v8.ForgetMemoryPath, memory.Forgetting{EntryIDs: ids, Compartment: *compartment, Shared: shared})
		if err != nil {
			return err
		}
		if forgotten.Count == 0 {
			return errors.New("nothing was forgotten: you have no such entry, and shared ones take --shared")
		}
		return show(cmd, forgotten, func(out io.Writer) { fmt.Fprintf(out, "%d forgotten\n", forgotten.Count) })
	})
}

// postMemory goes through the executor, which words a problem of the /v8 routes.
func postMemory[T any](ctx context.Context, c *client.Client, path string, body any) (reply T, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	result := toolset.Bind(toolset.Contract{Method: http.MethodPost, Path: path, Idempotency: toolset.NoKey, InputSchema: []byte("true")}, c)(ctx, encoded)
	if cause, _, _ := strings.Cut(result.Text, "\n"); result.IsError {
		return reply, errors.New(cause)
	}
	err = json.Unmarshal(result.Structured, &reply)
	return reply, err
}
