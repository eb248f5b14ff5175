package console

import (
	"cmp"
	"net/url"
	"strconv"

	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/receipt"
)

func (c *Console) grants(r *request) error {
	grants, err := c.Gateway.Grants(r.Context(), r.caller)
	if err != nil {
		return err
	}
	return c.show(r, page{Template: "grants", Title: "Grants", Section: "Grants", Data: grants})
}

func (c *Console) revokeGrant(r *request) error {
	_, err := c.Gateway.RevokeGrant(r.caller, r.field("id"))
	return r.done(Path+"grants", err)
}

// grantTerms returns nil for an approval of one call.
func (r *request) grantTerms() (_ *receipt.GrantTerms, err error) {
	if r.field("seconds") == "" {
		return nil, nil
	}
	var terms receipt.GrantTerms
	if terms.Seconds, err = strconv.ParseInt(r.field("seconds"), 10, 64); err != nil {
		return nil, invalid.Errorf("seconds", "must be a whole number")
	}
	// To the gateway zero is any number, which nobody who types it means.
	if terms.Uses, err = strconv.ParseInt(cmp.Or(r.field("uses"), "0"), 10, 64); err != nil || terms.Uses < 1 && r.field("uses") != "" {
		return nil, invalid.Errorf("uses", "must be a whole number from 1, or empty for any number")
	}
	for _, escaped := range r.PostForm["same"] {
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			return nil, invalid.Under(err, "same")
		}
		terms.Same = append(terms.Same, name)
	}
	return &terms, nil
}
