package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/terminal"
	"writ.example/writ/toolset"
	"writ.example/writ/toolset/aura"
)

const aboutPraxa = "The aura tools call a Praxa deployment if PRAXA_BASE_URL and PRAXA_ACCESS_TOKEN are set, and WRIT_URL and WRIT_API_KEY are not."

// praxaSetting reads one of Praxa's variables, under its new prefix or its old one.
func praxaSetting(suffix string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("PRAXA_"+suffix)), strings.TrimSpace(os.Getenv("AURA_"+suffix)))
}

// connectAura returns the gateway of the aura tools.
func connectAura(cmd *cobra.Command) (*client.Client, error) {
	url, token := praxaSetting("BASE_URL"), praxaSetting("ACCESS_TOKEN")
	switch {
	case url == "" && token == "":
		return connect(cmd.Context(), identity.Agent)
	case os.Getenv("WRIT_URL") != "" || apiKey() != "":
		fmt.Fprintln(cmd.ErrOrStderr(), "WRIT_URL or WRIT_API_KEY is set, so Praxa's variables are not used.")
		return connect(cmd.Context(), identity.Agent)
	case url == "" || token == "":
		return nil, errors.New("a Praxa deployment needs both PRAXA_BASE_URL and PRAXA_ACCESS_TOKEN; to use Writ, set neither")
	}
	c, err := client.Connect(url, toolset.ClientOptions{Tokens: toolset.FixedToken(token)})
	if err != nil {
		return nil, fmt.Errorf("PRAXA_BASE_URL: %w", err)
	}
	return c, nil
}

type canaryReport struct {
	OK bool `json:"ok"`
	// Failed is the stage that went wrong, and Error says how.
	Failed          string `json:"failed,omitzero"`
	Error           string `json:"error,omitzero"`
	GatewayVersion  string `json:"gatewayVersion,omitzero"`
	ContractVersion string `json:"contractVersion,omitzero"`
	ElapsedMs       int64  `json:"elapsedMs"`
}

func canaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "canary", Short: "Make one authenticated, read-only call, and say what failed", Args: arguments(0, 0),
		Long: "Call aura_get_coverage as a host would, and say what failed.\n\n" + aboutPraxa,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		began := time.Now()
		r := probe(cmd)
		r.OK, r.ElapsedMs = r.Failed == "", time.Since(began).Milliseconds()
		err := show(cmd, r, func(out io.Writer) {
			if r.OK {
				fmt.Fprintln(out, terminal.Line(fmt.Sprintf("ok: gateway %s, %s, in %d ms", r.GatewayVersion, r.ContractVersion, r.ElapsedMs)))
			}
		})
		if !r.OK {
			return fmt.Errorf("%s failed: %s", r.Failed, r.Error)
		}
		return err
	}
	return withJSON(cmd)
}

func probe(cmd *cobra.Command) canaryReport {
	c, err := connectAura(cmd)
	if err != nil {
		return canaryReport{Failed: "configuration", Error: err.Error()}
	}
	contracts := aura.Contracts()
	coverage := contracts[slices.IndexFunc(contracts, func(c toolset.Contract) bool { return c.Name == "aura_get_coverage" })]
	result := toolset.Bind(coverage, c)(cmd.Context(), nil)
	if cause, _, _ := strings.Cut(result.Text, "\n"); result.IsError {
		return canaryReport{Failed: failedStage(cause), Error: cause}
	}
	answer, _ := rawjson.ParseObject(result.Structured) // the executor has checked it
	r := canaryReport{GatewayVersion: answer.Text("gatewayVersion"), ContractVersion: answer.Text("contractVersion")}
	if r.ContractVersion != aura.ContractVersion {
		r.Failed, r.Error = "contract", fmt.Sprintf("the answer has contractVersion %.80q, and not %s", r.ContractVersion, aura.ContractVersion)
	}
	return r
}

// failedStage reads the executor's wording, which starts with a code and ends with any status.
func failedStage(cause string) string {
	switch {
	case strings.HasPrefix(cause, toolset.ErrUnreachable.Error()):
		return "connection"
	case strings.HasPrefix(cause, "TOKEN_UNAVAILABLE"):
		return "token exchange"
	case strings.HasSuffix(cause, "(HTTP 401)"):
		return "authentication"
	case strings.HasSuffix(cause, "(HTTP 403)"):
		return "authorization"
	default:
		return "request"
	}
}
