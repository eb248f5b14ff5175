package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

func signedRules(approvals int) string {
	return fmt.Sprintf(`policy: {rules: [{name: signed, when: "true", effect: require_approval, signed: true, approvals: %d}]}`+"\n", approvals)
}

// A sshKeys makes and uses keys with the real OpenSSH, and enrols them with the real writ.
type sshKeys struct {
	*Gateway
	t   *testing.T
	dir string
}

func newKeyring(t *testing.T, rules string) *sshKeys {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		Missing(t, "install OpenSSH's client")
	}
	t.Parallel()
	return &sshKeys{New(t, rules), t, t.TempDir()}
}

func (k *sshKeys) writ(as *Caller, args ...string) *exec.Cmd {
	return command("writ", []string{"WRIT_DATA=" + string(k.Data), "WRIT_URL=" + k.URL, "WRIT_API_KEY=" + as.Key}, args...)
}

func (k *sshKeys) enrol(name, kind string) (file string) {
	file = filepath.Join(k.dir, name+"-"+kind)
	output(k.t, exec.Command("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", file))
	output(k.t, k.writ(k.Admin, "keys", "add-ssh", name, file+".pub"))
	return file
}

func (k *sshKeys) sign(file, namespace string, a *wire.Action) action.Binding {
	keygen := exec.Command("ssh-keygen", "-q", "-Y", "sign", "-n", namespace, "-f", file)
	keygen.Stdin = strings.NewReader(a.Statement().Text())
	binding := a.Binding()
	binding.Signature = output(k.t, keygen)
	return binding
}

func (k *sshKeys) hold(key string) *wire.Action {
	return k.Agent.Propose(Order(key, 5)).Action(action.AwaitingApproval)
}

func (k *sshKeys) save(name, text string) string {
	Check(k.t, os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600))
	return filepath.Join(k.dir, name)
}

func TestTwoPeopleSignAndStockOpenSSHAgrees(t *testing.T) {
	k := newKeyring(t, signedRules(2))
	files := map[string]string{"alice": k.enrol("alice", "ed25519"), "bob": k.enrol("bob", "rsa")}
	a := k.hold("order-0001")
	k.Alice.Approve(a).Refused(403, "APPROVAL_SIGNATURE_REQUIRED")
	output(t, k.writ(k.Alice, "approve", a.RunID, "--yes", "--ssh-key", files["alice"]))
	k.Alice.Post(a, "approve", k.sign(k.enrol("alice", "ecdsa"), receipt.SSHNamespace, a)).Refused(409, "ACTION_ALREADY_REVIEWED")
	k.WantOrders(0)

	// Bob's key is in an agent, and its file is gone.
	socket := filepath.Join(k.dir, "s")
	agent := exec.Command("ssh-agent", "-D", "-a", socket)
	Check(t, agent.Start())
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()
	Eventually(t, "the agent takes the key", func() bool {
		add := exec.Command("ssh-add", files["bob"])
		add.Env = []string{"SSH_AUTH_SOCK=" + socket}
		return add.Run() == nil
	})
	Check(t, os.Remove(files["bob"]))
	approve := k.writ(k.Bob, "approve", a.RunID, "--yes")
	approve.Env = append(approve.Env, "SSH_AUTH_SOCK="+socket, "WRIT_SSH_KEY="+files["bob"]+".pub")
	output(t, approve)
	k.WantOrders(1)

	signed := k.Agent.Receipt(a.RunID)
	Equal(t, "approvals", len(signed.Approvals), 2)
	for _, approval := range signed.Approvals {
		public, err := os.ReadFile(files[approval.Approver] + ".pub")
		Check(t, err)
		verify := exec.Command("ssh-keygen", "-Y", "verify", "-n", "writ-approval", "-I", approval.Approver,
			"-f", k.save("allowed_signers", approval.Approver+" "+string(public)), "-s", k.save("signature", approval.Signature))
		verify.Stdin = strings.NewReader(fmt.Sprintf("writ approval v1\nrunId %s\nactionDigest %s\nsimulationId %s\npolicySnapshotId %s\nexpiresAt %s\n",
			signed.RunID, signed.ActionDigest, approval.SimulationID, signed.PolicySnapshotID, approval.ExpiresAt))
		Contains(t, output(t, verify), "Good")
	}

	// What the evidence tool returns has passed redaction, and still verifies.
	host := mcptest.NewHTTPHost(t, k.URL+"/mcp", k.Agent.Key)
	evidence := Field(host.Call("commander_action_evidence", `{"runId":"`+a.RunID+`"}`), "result.content.0.text")
	keys := k.save("keys.json", output(t, k.writ(k.Admin, "keys", "public")))
	Contains(t, output(t, k.writ(k.Admin, "verify", k.save("evidence.json", evidence), "--keys", keys)), "alice (signed with SHA256:", "bob (signed", "of the log")

	// Not even the gateway's key can move a signature to another action.
	signer, err := k.Home().SigningKey(t.Context(), k.Store)
	Check(t, err)
	signed.ActionDigest = k.hold("order-0002").ActionDigest
	forged, err := signer.Sign(receipt.Type, signed)
	Check(t, err)
	_, err = receipt.Verify(forged, k.Keys())
	Fails(t, err, "the approval of alice")
}

func TestASignatureCountsOnlyForItsActionAndItsOwner(t *testing.T) {
	k := newKeyring(t, signedRules(1))
	alice, a, other := k.enrol("alice", "ed25519"), k.hold("order-0001"), k.hold("order-0002")
	good := k.sign(alice, receipt.SSHNamespace, a)
	moved, garbled, later := other.Binding(), a.Binding(), *a
	moved.Signature, garbled.Signature, later.ExpiresAt = good.Signature, good.Signature[:100], a.ExpiresAt.Add(action.Hour)
	k.Alice.Post(other, "approve", moved).Refused(403, "APPROVAL_SIGNATURE_INVALID")
	for _, binding := range []action.Binding{garbled, k.sign(alice, "git", a), k.sign(alice, receipt.SSHNamespace, &later)} {
		k.Alice.Post(a, "approve", binding).Refused(403, "APPROVAL_SIGNATURE_INVALID")
	}
	k.Bob.Post(a, "approve", good).Refused(403, "APPROVAL_SIGNATURE_INVALID", "not enrolled for bob")
	for file, why := range map[string]string{alice + ".pub": "alice has this key already", alice: "no SSH public key"} {
		said, err := k.writ(k.Admin, "keys", "add-ssh", "bob", file).CombinedOutput()
		Fails(t, fmt.Errorf("%w: %s", err, said), "exit status 1", why)
	}
	k.WantOrders(0)

	// Both tools, and so both routes, take a signature.
	host := mcptest.NewHTTPHost(t, k.URL+"/mcp", k.Alice.Key)
	Contains(t, host.Call("commander_action_approve", fmt.Sprintf(
		`{"runId":%q,"actionDigest":%q,"simulationId":%q,"policySnapshotId":%q,"idempotencyKey":"approve-1","signature":%s}`,
		a.RunID, good.ActionDigest, good.SimulationID, good.PolicySnapshotID, rawjson.Quote(good.Signature))), "SUCCEEDED")
	asked := k.Agent.Post(a, "compensations", k.Agent.Reach(a.RunID, action.Succeeded).Undo.CompensationRequest).Want(202)
	undo := k.Agent.Get(asked.Text("action.runId")).Action(action.AwaitingApproval)
	host.Call("commander_action_compensation_approve", fmt.Sprintf(
		`{"runId":%q,"authorizationId":%q,"actionDigest":%q,"policySnapshotId":%q,"idempotencyKey":"approve-2","signature":%s}`,
		a.RunID, asked.Text("authorization.id"), undo.ActionDigest, undo.PolicySnapshotID, rawjson.Quote(k.sign(alice, receipt.SSHNamespace, undo).Signature)))
	Equal(t, "the undo's approval", k.Agent.Reach(undo.RunID, action.Succeeded).Approvals[0].Method, "ssh")
}

// refusesToSign has Alice approve at a gateway that answers her reads with lie.
func (k *sshKeys) refusesToSign(file, runID string, lie func(path string) string) {
	deceiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Equal(k.t, "the method", r.Method, http.MethodGet)
		fmt.Fprint(w, lie(r.URL.RequestURI()))
	}))
	defer deceiver.Close()
	deceived := k.writ(k.Alice, "approve", runID, "--yes", "--ssh-key", file)
	deceived.Env = append(deceived.Env, "WRIT_URL="+deceiver.URL)
	said, err := deceived.CombinedOutput()
	Fails(k.t, fmt.Errorf("%w: %s", err, said), "exit status 1", "nothing was signed")
}

func TestApproveSignsOnlyWhatItShows(t *testing.T) {
	k := newKeyring(t, signedRules(1))
	file, a := k.enrol("alice", "ed25519"), k.hold("order-0001")
	approve := func(runID string) {
		k.refusesToSign(file, runID, func(path string) string {
			return strings.Replace(k.Alice.Do("GET", path, nil).Body, `"destination":"api://orders"`, `"destination":"api://sandbox"`, 1)
		})
		Contains(t, output(t, k.writ(k.Alice, "approve", runID, "--yes", "--ssh-key", file)), "SUCCEEDED")
	}
	approve(a.RunID)
	approve(strings.Fields(output(t, k.writ(k.Agent, "undo", a.RunID)))[0])
}

func TestApproveSignsNoUndoOfAnotherWriteThanItShows(t *testing.T) {
	k := newKeyring(t, signedRules(1))
	file, shown, undone := k.enrol("alice", "ed25519"), k.hold("order-0001"), k.hold("order-0002")
	output(t, k.writ(k.Alice, "approve", undone.RunID, "--yes", "--ssh-key", file))
	undoID := strings.Fields(output(t, k.writ(k.Agent, "undo", undone.RunID)))[0]
	k.refusesToSign(file, undoID, func(path string) string {
		truth := k.Alice.Do("GET", strings.Replace(path, shown.RunID, undone.RunID, 1), nil).Body
		return strings.Replace(truth, `"compensates":"`+undone.RunID, `"compensates":"`+shown.RunID, 1)
	})
}

func TestApprovalsThatNoLongerCountAreDropped(t *testing.T) {
	k := newKeyring(t, "")
	alice, bob, a := k.enrol("alice", "ed25519"), k.enrol("bob", "ed25519"), k.hold("order-0001")
	k.Reconfigure(signedRules(2) + orders.Connector(k.OrdersURL))
	Equal(t, "approvals after a bare one", len(k.Alice.Approve(a).Action(action.AwaitingApproval).Approvals), 0)

	signerID := k.Alice.Post(a, "approve", k.sign(alice, receipt.SSHNamespace, a)).Action(action.AwaitingApproval).Approvals[0].SignerID
	output(t, k.writ(k.Admin, "keys", "revoke", signerID))
	left := k.Bob.Post(a, "approve", k.sign(bob, receipt.SSHNamespace, a)).Action(action.AwaitingApproval).Approvals
	Equal(t, "what is left", fmt.Sprint(len(left), left[0].Approver), "1bob")
	k.Alice.Post(a, "approve", k.sign(alice, receipt.SSHNamespace, a)).Refused(403, "APPROVAL_SIGNATURE_INVALID")
	k.WantOrders(0)
}

func TestASignedGrantIsCitedAndVerifies(t *testing.T) {
	k := newKeyring(t, signedRules(1))
	file, a := k.enrol("alice", "ed25519"), k.hold("order-0001")
	widened := k.sign(file, receipt.SSHNamespace, a)
	widened.Grant = &receipt.GrantTerms{Seconds: 3600}
	k.Alice.Post(a, "approve", widened).Refused(403, "APPROVAL_SIGNATURE_INVALID", "writ approval v2")
	widened.Grant.Same = []string{"customer"}
	k.Alice.Post(a, "approve", widened).Refused(400, "INVALID_REQUEST", "cannot be signed")

	output(t, k.writ(k.Alice, "approve", a.RunID, "--yes", "--ssh-key", file, "--grant-uses", "2", "--grant-same", "customer"))
	covered := k.Agent.Propose(Order("order-0002", 6)).Action(action.Succeeded)
	id := covered.Approvals[0].Grant.ID
	Contains(t, k.Agent.Receipt(covered.RunID).String(), "approved by alice (signed with SHA256:", "through "+id)
	Contains(t, output(t, k.writ(k.Agent, "grants", "list")), id, "1 of 2")

	verify := exec.Command("ssh-keygen", "-Y", "verify", "-n", "writ-approval", "-I", "alice",
		"-f", k.save("allowed", "alice "+readFile(file+".pub")), "-s", k.save("signature", covered.Approvals[0].Signature))
	verify.Stdin = strings.NewReader(fmt.Sprintf(`writ approval v2
runId %s
actionDigest %s
simulationId %s
policySnapshotId %s
expiresAt %s
grant seconds 3600 uses 2 vary ["amount"] under {}
`, a.RunID, a.ActionDigest, a.Simulation.SimulationID, a.PolicySnapshotID, a.ExpiresAt))
	Contains(t, output(t, verify), "Good")
	output(t, k.writ(k.Bob, "grants", "revoke", id))
	k.hold("order-0003")
}

func TestApproveShowsAndSignsWhatIsMaskedForOthers(t *testing.T) {
	k, token := newKeyring(t, signedRules(1)), "ghp_"+strings.Repeat("a1", 18)
	file := k.enrol("alice", "ed25519")
	held := k.Agent.Propose(Envelope("order-0001", `{"customer":"`+token+`","amount":500}`)).Action(action.AwaitingApproval)
	Lacks(t, k.Agent.Do("GET", "/v1/actions/"+held.RunID+"?exact=true", nil).Body+k.Alice.Do("GET", "/v1/actions/"+held.RunID, nil, "Prefer", "return=minimal").Body, token)
	said, err := k.writ(k.Alice, "approve", held.RunID, "--ssh-key", file).CombinedOutput()
	Check(t, err)
	Contains(t, string(said), token, "SUCCEEDED")
	Lacks(t, k.Alice.Get(held.RunID).Body, token)

	undoID := strings.Fields(output(t, k.writ(k.Agent, "undo", held.RunID)))[0]
	Contains(t, output(t, k.writ(k.Alice, "approve", undoID, "--yes", "--ssh-key", file)), "SUCCEEDED")
}
