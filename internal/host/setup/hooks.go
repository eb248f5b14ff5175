package setup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"writ.example/writ/internal/host/hostconfig"
)

// HooksName stands for a server's name in a finding about a host's hooks.
const HooksName = "(hooks)"

func aboutHooks(l hostconfig.Location, status Status, detail string) []Finding {
	return []Finding{{Host: l.Host, File: l.Path, Server: HooksName, Status: status, Detail: detail}}
}

const (
	hooksGovern    = "its shell and edit tools"
	hooksAnswer    = "; it skips the host's prompt for what it can undo"
	hooksUntrusted = "Codex skips them until you trust them, which it asks when you next start it on a terminal"
)

// hookSteps returns a step for each host on the machine that has hooks.
func (p *planner) hookSteps(ctx context.Context) (steps []step) {
	if !p.Hooks {
		return nil
	}
	for _, l := range p.machine.HookFiles() {
		kept := !p.Project && exists(l.Path) && tracked(ctx, l.Path)
		steps = append(steps, step{l, func(j *journal) (*Edit, []Finding, error) {
			edit, status, detail := p.installHooks(j, l, kept)
			return edit, aboutHooks(l, status, detail), nil
		}})
	}
	return steps
}

// hookProgram prefers the program that starts sooner, since it runs twice for each call.
func (s *Setup) hookProgram() string {
	name := hostconfig.QuickHook
	if s.machine.OS == "windows" {
		name += ".exe"
	}
	if quick := filepath.Join(filepath.Dir(s.writ), name); exists(quick) {
		return quick
	}
	return s.writ
}

func (p *planner) installHooks(j *journal, l hostconfig.Location, kept bool) (*Edit, Status, string) {
	file, err := hostconfig.ReadHooks(l)
	if err != nil {
		return nil, Fault, err.Error()
	}
	status, answers := Updated, p.Answer
	if file.Hooks == nil {
		status = Installed
	}
	if !l.Host.TakesAnswers() {
		answers = nil
	}
	if err := cmp.Or(p.checkName(), file.Install(p.machine.HookCommand(l.Host, p.hookProgram()), answers)); err != nil {
		return nil, Fault, err.Error()
	}
	detail := describeHooks(file)
	obstacle := hookObstacle(p.survey, file)
	switch unchanged := bytes.Equal(file.Text(), file.Original.Text); {
	case unchanged && obstacle != "":
		return nil, Ungoverned, obstacle
	case unchanged:
		return nil, Governed, detail
	case kept:
		return nil, Ungoverned, trackedFile
	case obstacle != "":
		detail += "; but " + obstacle
	}
	edit := p.hookEdit(file)
	j.Hooks = append(j.Hooks, record{File: l, Backup: edit.Backup, Digest: digest(edit.Text), Created: !present(l.Path)})
	return edit, status, detail
}

func describeHooks(file *hostconfig.HookFile) string {
	if file.Hooks[0].Command.Answers() {
		return hooksGovern + hooksAnswer
	}
	return hooksGovern
}

// hookObstacle says why the host would not run the hooks in a file, or returns "".
func hookObstacle(survey *hostconfig.Survey, file *hostconfig.HookFile) string {
	if why := survey.HooksOff(file); why != "" || !survey.HooksUntrusted(file) {
		return why
	}
	return hooksUntrusted
}

func (s *Setup) hookEdit(file *hostconfig.HookFile) *Edit {
	e := s.newEdit(file.Original, file.Text())
	file.Texts(e.noteSecret)
	return e
}

// AnswerableHosts names the hosts for which the plan installs a hook that could answer their prompts.
// There are none once the user has said whether it may.
func (p *Plan) AnswerableHosts() (names []string) {
	for _, f := range p.Findings {
		if p.setup.Answer == nil && f.Status == Installed && f.Host.TakesAnswers() {
			names = append(names, string(f.Host))
		}
	}
	return slices.Compact(names)
}

// CouldAnswer reports whether there is a host in [Plan.AnswerableHosts].
func (p *Plan) CouldAnswer() bool { return len(p.AnswerableHosts()) > 0 }

// LetAnswer has the hooks answer their hosts' prompts for calls that Writ fully understands and can undo.
func (p *Plan) LetAnswer() error {
	p.setup.Answer = new(true)
	return p.preview()
}

// undoHookSteps returns a step for each file into which init has put hooks.
func (s *Setup) undoHookSteps(ctx context.Context, j *journal) (steps []step) {
	for _, r := range j.Hooks {
		if !s.Hooks || slices.ContainsFunc(steps, func(other step) bool { return other.file.Path == r.File.Path }) {
			continue
		}
		kept := !s.Project && exists(r.File.Path) && tracked(ctx, r.File.Path)
		steps = append(steps, step{r.File, func(j *journal) (*Edit, []Finding, error) {
			if kept {
				return nil, aboutHooks(r.File, Governed, trackedFile), nil
			}
			edit, err := s.undoHooks(j, r.File)
			switch {
			case err != nil:
				return nil, aboutHooks(r.File, Fault, fmt.Sprintf("they stay: %v", err)), nil
			case edit == nil:
				return nil, nil, nil
			}
			return edit, aboutHooks(r.File, Restored, ""), nil
		}})
	}
	return steps
}

func (s *Setup) undoHooks(j *journal, l hostconfig.Location) (*Edit, error) {
	file, err := hostconfig.ReadHooks(l)
	if err != nil {
		return nil, err
	}
	isOthers := func(r record) bool { return r.File.Path != l.Path }
	records := slices.DeleteFunc(slices.Clone(j.Hooks), isOthers)
	for _, r := range slices.Backward(records) {
		// If nothing has touched the file since, the backup gives back its very bytes.
		if backup, err := os.ReadFile(r.Backup); (err == nil || r.Backup == "") && digest(file.Text()) == r.Digest && file.SetText(backup) == nil {
			continue
		}
		if err := file.Remove(); err != nil {
			return nil, err
		}
	}
	j.Hooks = slices.DeleteFunc(j.Hooks, func(r record) bool { return !isOthers(r) })
	if bytes.Equal(file.Text(), file.Original.Text) {
		return nil, nil
	}
	edit := s.hookEdit(file)
	if records[0].Created && file.Empty() {
		edit.Text, edit.removes = nil, true
	}
	return edit, nil
}
