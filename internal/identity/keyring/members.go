package keyring

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

// groupsMemory is longer than any access token should live.
const groupsMemory = 30 * 24 * action.Hour

// A seat names one role of one member, in the cache of keys.
type seat struct {
	issuer, tenant, subject string
	role                    identity.Role
}

// A seating is what is stored of a seat.
type seating struct {
	// keys are the member's, in all roles, and key is the seat's own, or nil.
	keys []identity.Key
	key  *identity.Key
	// groupsAt is when the newest token that has been seen was issued. An older one does not change the groups back.
	groupsAt action.Time
}

func groupsTicket(key *identity.Key) ticket { return ticketOf("groups", key.Tenant+":"+key.Principal) }

func readSeating(ctx context.Context, on *store.SQL, m *identity.Member, role identity.Role) (s seating, err error) {
	prefix := m.KeyPrefix()
	s.keys, err = findKeys(ctx, on, selectKeys+`WHERE id > $1 AND id < $2`, prefix, prefix+"~")
	n := slices.IndexFunc(s.keys, func(k identity.Key) bool { return k.Role == role })
	if n < 0 || err != nil {
		return s, err
	}
	s.key = &s.keys[n]
	s.groupsAt, err = readGroupsAt(ctx, on, s.key)
	return s, err
}

func readGroupsAt(ctx context.Context, on *store.SQL, key *identity.Key) (action.Time, error) {
	at, err := readTicket[action.Time](ctx, on, groupsTicket(key))
	if at == nil {
		return 0, err
	}
	return *at, err
}

// renamed reports whether the operator has given the member another name than the one that they have.
func (s seating) renamed(m *identity.Member) bool {
	return m.Linked && len(s.keys) > 0 && s.keys[0].MemberName() != m.Name
}

// lockedOut refuses a revoked key, and any new key for a member who has one.
func (s seating) lockedOut(m *identity.Member) error {
	needsKey := s.key == nil || s.renamed(m)
	for _, key := range s.keys {
		if key.RevokedAt != 0 && (needsKey || key.ID == s.key.ID) {
			return errLockedOut(key.MemberName())
		}
	}
	return nil
}

func errLockedOut(name string) error {
	return identity.Forbid("the sign-on of %[1]s has been revoked; `writ keys readmit %[1]s`, where the gateway runs, ends that", name)
}

// upToDate reports whether the token tells nothing new.
func (s seating) upToDate(m *identity.Member) bool {
	return s.key != nil && !s.renamed(m) && !m.HasGroupsAfter(s.groupsAt)
}

// MemberKey returns the live key of one of a member's roles, which it makes on first sight. It is shared: do not change it.
func (r Keyring) MemberKey(ctx context.Context, m *identity.Member, role identity.Role) (key *identity.Key, _ error) {
	cache, err := r.store.Cache(ctx)
	if err != nil {
		return nil, err
	}
	at := seat{m.Issuer, m.Tenant, m.Subject, role}
	cached, _ := cache.Load(at)
	found, ok := cached.(seating)
	if !ok {
		if found, err = readSeating(ctx, r.store.SQL(), m, role); err != nil {
			return nil, err
		}
		if found.key != nil { // a new key is no new generation, so its absence cannot be kept
			cache.Store(at, found)
		}
	}
	if err := found.lockedOut(m); err != nil {
		return nil, err
	}
	if found.upToDate(m) {
		return found.key, nil
	}
	err = r.update(func(tx Tx) (err error) {
		key, err = tx.seatMember(m, role)
		return err
	})
	cache.Delete(at) // a newer token with the same groups is no new generation either
	return key, err
}

// NoteGroups gives an approver the groups of a token that has been refused, so that a grant ends with its giver's role.
func (r Keyring) NoteGroups(ctx context.Context, m *identity.Member) error {
	found, err := readSeating(ctx, r.store.SQL(), m, identity.Approver)
	if err != nil || found.key == nil || !m.HasGroupsAfter(found.groupsAt) {
		return err
	}
	return r.update(func(tx Tx) error {
		found, err := readSeating(context.Background(), tx.SQL(), m, identity.Approver)
		if err != nil || found.key == nil {
			return err
		}
		return tx.updateProfile(found.key, m)
	})
}

func (tx Tx) seatMember(m *identity.Member, role identity.Role) (*identity.Key, error) {
	found, err := readSeating(context.Background(), tx.SQL(), m, role)
	if err == nil {
		err = found.lockedOut(m)
	}
	if err != nil || found.upToDate(m) {
		return found.key, err
	}
	if found.renamed(m) { // the old keys go, so that nothing has an approval under each name
		if err := tx.removeKeys(found.keys, evidence.KeyRevoked); err != nil {
			return nil, err
		}
		found = seating{}
	}
	key := found.key
	if key == nil {
		if key, err = tx.addMemberKey(m, role, found.keys); err != nil {
			return nil, err
		}
	}
	return key, tx.updateProfile(key, m)
}

// updateProfile gives a member's key its owner, and the token's groups unless a newer token has given them.
func (tx Tx) updateProfile(key *identity.Key, m *identity.Member) error {
	groupsAt, err := readGroupsAt(context.Background(), tx.SQL(), key)
	if err != nil {
		return err
	}
	profile := key.Profile
	if key.Role == identity.Agent {
		profile.Owner = key.MemberName()
	}
	if m.HasGroupsAfter(groupsAt) {
		profile.Groups = m.Groups
		if err := tx.setTicket(groupsTicket(key), m.IssuedAt, tx.Now().Add(groupsMemory)); err != nil {
			return err
		}
	}
	if profile.Owner == key.Owner && slices.Equal(profile.Groups, key.Groups) {
		return nil
	}
	key.Profile = profile
	return tx.setProfile(key.Tenant, key.Principal, profile)
}

// addMemberKey keeps to the name of the member's other keys, so that a new name at the provider makes no second person.
func (tx Tx) addMemberKey(m *identity.Member, role identity.Role, others []identity.Key) (*identity.Key, error) {
	name := m.Name
	if len(others) > 0 {
		name = others[0].MemberName()
	}
	key, err := m.NewKey(name, role)
	if err != nil {
		return nil, identity.Forbid("the provider's token cannot be used: %v", err)
	}
	ctx := context.Background()
	namesakes, err := tx.keysNamed(m.Tenant, name)
	switch {
	case err != nil:
		return nil, err
	case len(others) == 0 && !m.SharesName && len(namesakes) > 0:
		return nil, identity.Forbid("the name %s is taken on this gateway; its operator can give you that or another, with oidc.link: {%q: NAME}", name, m.Subject)
	case slices.ContainsFunc(namesakes, isRevokedSignOn): // whoever shares the name is the same person
		return nil, errLockedOut(name)
	}
	if !m.Linked {
		other, err := tx.lookalike(key)
		if err != nil {
			return nil, err
		}
		if other != "" {
			return nil, identity.Forbid("%s may be the approver %s, and must not count twice; the gateway's operator can say which you are, with oidc.link: {%q: NAME}", name, other, m.Subject)
		}
	}
	if key.Profile, err = readProfile(ctx, tx.SQL(), key.Tenant, key.Principal); err != nil {
		return nil, err
	}
	return &key, tx.insertKey(key)
}

// keysNamed returns the keys of a person and of the agent that they may have through the provider.
func (tx Tx) keysNamed(tenant, name string) ([]identity.Key, error) {
	const where = `WHERE tenant = $1 AND principal IN ($2, $3) ORDER BY created_at, id`
	return findKeys(context.Background(), tx.SQL(), selectKeys+where, tenant, name, name+identity.AgentSuffix)
}

func isRevokedSignOn(key identity.Key) bool { return identity.IsSignOn(key.ID) && key.RevokedAt != 0 }

// lookalike returns the name of somebody who may be the holder of a new key under another name, or "".
// One of the two is a member and the other an approver who is not: among themselves, the provider and the operator each
// tell people apart. A member's agent counts too, since its owner could approve for it under the other name.
func (tx Tx) lookalike(key identity.Key) (name string, _ error) {
	isMember := identity.IsSignOn(key.ID)
	if key.Role == identity.Admin || key.Role == identity.Agent && !isMember {
		return "", nil
	}
	others := `id > $3 AND id < $4`
	if isMember {
		others = `NOT (` + others + `) AND role = $2`
	}
	names, err := store.Column[string](context.Background(), tx.SQL(),
		`SELECT principal FROM api_keys WHERE tenant = $1 AND revoked_at = 0 AND role <> $6 AND (`+others+` OR principal = $5 AND role = $2)`,
		key.Tenant, string(identity.Approver), identity.SignOnPrefix, identity.SignOnPrefix+"~", key.MemberName(), string(identity.Admin))
	for n := range names {
		names[n] = strings.TrimSuffix(names[n], identity.AgentSuffix)
	}
	n := slices.IndexFunc(names, func(other string) bool { return identity.Alike(other, key.MemberName()) })
	if n < 0 || slices.Contains(names, key.MemberName()) {
		return "", err
	}
	return names[n], err
}

func (tx Tx) removeKeys(keys []identity.Key, event evidence.Event) error {
	for _, key := range keys {
		tx.forgetLive(key.ID)
		tx.Exec(`DELETE FROM api_keys WHERE id = $1`, key.ID)
		if _, err := tx.Log(evidence.Entry{Event: event, Tenant: key.Tenant, Detail: key}); err != nil {
			return err
		}
	}
	_, err := tx.endSlackLinks(keys, "")
	return err
}

// Readmit replaces a member's revoked keys with new ones, which keep their name for them, and returns those.
func (r Keyring) Readmit(tenant, name string) (renewed []identity.Key, err error) {
	err = r.update(func(tx Tx) error {
		keys, err := tx.keysNamed(tenant, name)
		if err != nil {
			return err
		}
		if keys = slices.DeleteFunc(keys, func(k identity.Key) bool { return !isRevokedSignOn(k) }); len(keys) == 0 {
			return fmt.Errorf("nobody named %q in tenant %q has had their sign-on revoked", name, tenant)
		}
		if err := tx.removeKeys(keys, evidence.Readmitted); err != nil {
			return err
		}
		for _, key := range keys {
			other, err := tx.lookalike(key)
			if err != nil {
				return err
			}
			if other != "" { // their next sign-in is told how to settle that
				continue
			}
			key = key.Renewed()
			if err := tx.insertKey(key); err != nil {
				return err
			}
			renewed = append(renewed, key)
		}
		return nil
	})
	return renewed, err
}
