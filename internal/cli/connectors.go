package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/connector/openapi"
	"writ.example/writ/internal/x/terminal"
	"writ.example/writ/internal/x/textfile"
)

func connectorsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE --name NAME --url URL", Short: "Print a writ.yaml for the API that an OpenAPI 3 or Swagger 2 file describes", Args: arguments(1, 1),
		Long: "Print a writ.yaml for the API that an OpenAPI 3 or Swagger 2 file describes, in JSON or YAML. FILE may be - for standard input.\n\n" +
			"Nothing that the file refers to is fetched. A pattern fits an operation's name, tag, method, path, or method and\n" +
			"path, as in 'POST /repos/*/labels', where * stands for any text. A pattern that fits nothing is an error.",
		Example: "  writ connectors import swagger.v1.json --name gitea --url https://gitea.example.com --only issue --except DELETE > writ.yaml",
	}
	var o openapi.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Name, "name", "", "the connector's name")
	flags.StringVar(&o.URL, "url", "", "the service's address; without a path it gets the description's, unless it holds a ${VARIABLE}")
	flags.StringArrayVar(&o.Only, "only", nil, "import only the operations that fit this `pattern`, or another --only")
	flags.StringArrayVar(&o.Except, "except", nil, "leave out the operations that fit this `pattern`, or another --except")
	flags.StringVar(&o.Auth, "auth", "", "the `kind` of credential: bearer, basic, none, or a scheme of the description (default the best of those)")
	flags.BoolVar(&o.AllowPlainHTTP, "allow-plain-http", false, "allow http:// beyond this machine")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Name == "" || o.URL == "" {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		name, raw, err := readDescription(cmd, args[0])
		if err != nil {
			return err
		}
		imported, err := openapi.Import(name, raw, o)
		if err != nil {
			return err
		}
		if _, err := config.Parse(config.FileName, []byte(imported.WithStandIns()), kinds.All); err != nil {
			return fmt.Errorf("the gateway would not accept the result, so leave out what is at fault with --only or --except: %w", err)
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), imported.Text); err != nil {
			return err
		}
		describeImport(cmd.ErrOrStderr(), imported)
		return nil
	}
	return group("connectors", "Describe outside systems to the gateway", cmd)
}

func readDescription(cmd *cobra.Command, path string) (name string, raw []byte, err error) {
	switch {
	case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
		err = errors.New("nothing is fetched; download the description, and give its file")
	case path == "-":
		path = "standard input"
		raw, err = textfile.ReadFrom(path, cmd.InOrStdin(), openapi.MaxBytes)
	default:
		raw, err = textfile.Read(path, openapi.MaxBytes)
	}
	return path, raw, err
}

func describeImport(out io.Writer, r openapi.Result) {
	fmt.Fprintf(out, "Imported %s and %s at %s. Writes with an undo to review: %d.\n", count(r.Reads, "read"), count(r.Writes, "write"), terminal.Line(r.URL), r.Undos)
	if r.LeftOut > 0 {
		fmt.Fprintf(out, "Left out %s, each with a comment that says why.\n", count(r.LeftOut, "operation"))
	}
	if r.Advice != "" {
		fmt.Fprintln(out, r.Advice)
	}
	if r.Variables != nil {
		fmt.Fprintf(out, "Set %s where the gateway runs.\n", strings.Join(r.Variables, " and "))
	}
}
