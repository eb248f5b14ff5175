package githubconn_test

import (
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

func TestFaultySettingsNameTheirField(t *testing.T) {
	const listed, token = "repositories: [acme/shop], ", "token: ghp_secret, "
	for settings, want := range map[string]string{
		token:                           "hub.repositories: must list",
		token + "repositories: ['*/*']": "repositories.0: must be owner/name or owner/*",
		token + "repositories: [acme/a, acme/..]":   "repositories.1: must be owner/name",
		token + "repositories: [acme/*, Acme/shop]": "repositories.1: Acme/shop is already covered by acme/*",
		listed:                                                                    "hub.token: give either token or app",
		listed + token + "app: {id: 1}":                                           "hub.token: give either token or app",
		listed + "token: Bearer ghp_secret":                                       "hub.token: must be the token alone",
		listed + token + "url: http://example.com":                                "hub.url: plain HTTP",
		listed + token + "url: https://github.com":                                "hub.url: must be the API's address",
		listed + "app: {installation_id: 2}":                                      "app.id: is required",
		listed + "app: {id: 1}":                                                   "app.installation_id: must be",
		listed + "app: {id: 1, installation_id: 2}":                               "app.private_key: give either",
		listed + "app: {id: 1, installation_id: 2, private_key: ghp_secret}":      "app.private_key: must be the App's RSA private key",
		listed + "app: {id: 1, installation_id: 2, private_key_file: ghp_secret}": "app.private_key_file: cannot be read",
	} {
		_, err := config.Parse("writ.yaml", []byte("connectors: {hub: {kind: github, "+settings+"}}"), kinds.All)
		Fails(t, err, want)
		Lacks(t, err.Error(), "ghp_secret")
	}
}

func TestOnlyListedRepositoriesAreOffered(t *testing.T) {
	f := newFixture(t)
	f.config.Repositories = []string{"acme/shop", "tools/*"}
	f.reload()
	var set connector.Set
	Check(t, set.Add(f.Connector, f.Operations()))
	a := f.draft(openIssue, issueArgs)
	for destination, want := range map[string]bool{"acme/shop/issues": true, "tools/any/issues": true, "acme/vault/issues": false, "acme/shop/pulls": false, "other/shop/issues": false} {
		a.Envelope.Destination = "github://" + destination
		Equal(t, destination+" is offered", set.Offering("local", &a.Envelope) != nil, want)
	}
	for _, destination := range []string{"acme/vault/issues", "tools/../issues", "tools/a%2Fb/issues", "tools/a?b/issues", "tools/*/issues"} {
		a.Envelope.Destination = "github://" + destination
		Fails(t, f.assess(a), "nothing here performs")
	}
	Equal(t, "requests", f.asked("/"), 0)
}

func TestAWildcardTakesOnlyARepositorysOwnSpelling(t *testing.T) {
	f := newFixture(t)
	a := f.draft(openIssue, issueArgs)
	a.Envelope.Destination = "github://acme/SHOP/issues"
	Fails(t, f.assess(a), "destination: must spell the repository as GitHub does: shop")
	a.Envelope.Destination = "github://acme/vault/issues"
	Fails(t, f.assess(a), "destination: acme/vault does not exist")
}
