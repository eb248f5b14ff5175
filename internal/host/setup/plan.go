package setup

import (
	"cmp"
	"context"
	"fmt"

	"writ.example/writ/internal/host/hostconfig"
)

// A Plan is what a run would change. Making one writes no host's file and no rule.
type Plan struct {
	Edits    []Edit
	Findings []Finding

	// journal is what the journal says once the edits are made.
	journal *journal
	// undoing plans write the journal last, and others first: either way a crash leaves it knowing too much, not too little.
	undoing bool
}

type planner struct {
	trial
	Plan
	rules   *rules
	writes  []*Writes
	answers map[string]bool // by question, since hosts often share a server
}

// A change is one entry's rewrite.
type change struct {
	Key    []string          `json:"key"`
	Before hostconfig.Launch `json:"before"`
	After  hostconfig.Launch `json:"after"`

	finding int // its index in the plan
}

// Plan tries every server behind Writ, and asks what it has to.
func (s *Setup) Plan(ctx context.Context) (*Plan, error) {
	p := &planner{trial: trial{Setup: s}, answers: map[string]bool{}}
	defer p.close(ctx)
	var err error
	if p.journal, err = s.readJournal(); err != nil {
		return nil, err
	}
	if p.rules, err = readRules(s.config); err != nil {
		return nil, err
	}
	presets, err := s.readPresets()
	if err != nil {
		return nil, err
	}

	files := s.machine.Find()
	changes := make([][]change, len(files))
	for n, l := range files {
		changes[n] = p.planFile(ctx, l, presets)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// The rules go first, so that no server is wrapped without them.
	if err := p.planRules(); err != nil {
		return nil, err
	}
	for n, l := range files {
		p.edit(l, changes[n])
	}
	return &p.Plan, nil
}

func (p *planner) consents(to Consent, question string) bool {
	if _, asked := p.answers[question]; !asked {
		p.answers[question] = p.user.Consents(to, question)
	}
	return p.answers[question]
}

func (p *planner) planFile(ctx context.Context, l hostconfig.Location, presets []preset) (changes []change) {
	file, err := hostconfig.Read(l)
	if err != nil {
		p.Findings = append(p.Findings, aboutFile(l, Fault, err.Error()))
		return nil
	}
	shared := tracked(ctx, l.Path)
	for _, e := range file.Entries {
		r := &rewrite{planner: p, file: l, entry: e, shared: shared}
		after, status, detail := r.decide(ctx)
		if status == Wrapped || status == Updated {
			changes = append(changes, change{e.Key, e.Launch, after, len(p.Findings)})
		}
		if status != Ungoverned && status != Fault && !p.RulesElsewhere {
			p.noteWrites(wrappedName(after), presetFor(presets, after), r.tools)
		}
		p.Findings = append(p.Findings, aboutEntry(l, e, status, detail))
	}
	return changes
}

// decide returns the entry's new launch, and what to report.
func (r *rewrite) decide(ctx context.Context) (after hostconfig.Launch, status Status, detail string) {
	e := r.entry
	switch {
	case e.Err != nil:
		return after, Ungoverned, e.Err.Error()
	case e.Disabled:
		return after, Disabled, ""
	case isWrit(e.Launch) && !isWrapped(e.Launch):
		return after, Governed, "these are Writ's own tools"
	}
	if objection := r.objection(ctx); objection != "" && isWrapped(e.Launch) {
		return after, Governed, ""
	} else if objection != "" {
		return after, Ungoverned, objection
	}

	var err error
	if !isWrapped(e.Launch) {
		if after, err = r.govern(ctx); err != nil {
			return after, Ungoverned, err.Error()
		}
		status = Wrapped
	} else {
		if after, err = r.refresh(ctx); err != nil {
			return after, Fault, "it stays as it is: " + err.Error()
		}
		if status = Updated; after.Equal(e.Launch) {
			return after, Governed, ""
		}
	}
	if r.untried != "" {
		return after, status, "not tried: it " + r.untried
	}
	return after, status, countTools(len(r.tools))
}

// objection says why the entry may not be started. A project's file may be a stranger's, and hosts ask too.
func (r *rewrite) objection(ctx context.Context) string {
	switch {
	case ctx.Err() != nil:
		return ctx.Err().Error()
	case r.Project:
	case r.shared:
		return "git tracks this file; --project changes it"
	case r.file.Project == "" || r.journal.knows(r.file.Path):
	case r.DryRun:
		r.untried = "is a project's; --project starts those"
	case !r.consents(StartProject, fmt.Sprintf("Start the servers of %s, to wrap them?", r.file.Path)):
		return "starting this project's servers was declined"
	}
	return ""
}

func countTools(n int) string {
	if n == 1 {
		return "1 tool"
	}
	return fmt.Sprintf("%d tools", n)
}

// edit reads the file anew: trying servers takes a while, and Claude Code writes to its file all the time.
func (p *planner) edit(l hostconfig.Location, changes []change) {
	if changes == nil {
		return
	}
	file, unreadable := hostconfig.Read(l)
	var made []change
	for _, c := range changes {
		err := unreadable
		if err == nil {
			err = file.Change(c.Key, c.Before, c.After)
		}
		if err != nil {
			p.Findings[c.finding].Status, p.Findings[c.finding].Detail = Fault, err.Error()
			continue
		}
		made = append(made, c)
	}
	if made != nil {
		edit := p.hostEdit(file)
		p.Edits = append(p.Edits, edit)
		p.journal.Files = append(p.journal.Files, record{l, edit.Backup, digest(edit.Text), made})
	}
}

// planRules asks about each server's writes, and adds the answers to writ.yaml.
func (p *planner) planRules() error {
	for _, w := range p.writes {
		var choice Choice
		if len(w.Tools) > 0 && !p.rules.mentions(w.Server) {
			choice = cmp.Or(p.user.Chooses(*w), w.Suggested())
		}
		if err := p.rules.add(w, choice); err != nil {
			return fmt.Errorf("add the rules for %s to %s: %w", w.Server, p.config, err)
		}
	}
	if p.rules.added != nil {
		p.Edits = append(p.Edits, p.newEdit(p.rules.original, p.rules.whole()))
		p.journal.Rules = append(p.journal.Rules, p.rules.added...)
	}
	return nil
}
