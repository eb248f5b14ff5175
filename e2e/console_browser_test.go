package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	. "writ.example/writ/internal/writtest/expect"
)

// A browser is a real Chromium, which reaches nothing but this machine.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "install Chromium, as chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, quit := chromedp.NewContext(allocator)
	t.Cleanup(func() { quit(); release() })
	Check(t, chromedp.Do(ctx))
	return &browser{t, ctx}
}

// A person has cookies of their own, and a device that makes passkeys and always consents.
type person struct {
	t   *testing.T
	ctx context.Context
}

// person fails the test if a page of theirs throws, or breaks the content security policy.
func (b *browser) person() *person {
	b.t.Helper()
	ctx, leave := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	Check(b.t, chromedp.Do(ctx))
	var complaints Buffer
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" || strings.Contains(m.Text, "Content Security Policy") {
				fmt.Fprintln(&complaints, m)
			}
		}
	}()
	b.t.Cleanup(func() {
		if leave(); complaints.String() != "" {
			b.t.Errorf("the browser complains:\n%s", complaints.String())
		}
	})
	_, err := chromedp.Call(ctx, webauthn.Enable, webauthn.EnableParams{})
	Check(b.t, err)
	_, err = chromedp.Call(ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})
	Check(b.t, err)
	return &person{b.t, ctx}
}

func inBrowser[T any](p *person, a chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, Patience)
	defer cancel()
	return chromedp.Run(ctx, a)
}

func (p *person) do(steps ...chromedp.Action[chromedp.Void]) *person {
	p.t.Helper()
	if _, err := inBrowser(p, chromedp.Steps(steps...)); err != nil {
		p.t.Fatalf("%v, on the page:\n%s", err, p.text())
	}
	return p
}

func call[P any](p *person, command cdp.Command[P, cdp.Empty], params P) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, command, params)
	Check(p.t, err)
}

func (p *person) open(url string) *person { p.t.Helper(); return p.do(chromedp.Navigate(url)) }

// leaveFor is open for a page that gives way to another before it has loaded.
func (p *person) leaveFor(url string) *person {
	p.t.Helper()
	p.eval(fmt.Sprintf(`setTimeout(() => location.assign(%q)); ""`, url))
	return p
}

// isReplaced fits the errors of a page that has updated itself between the search for an element and the click.
var isReplaced = regexp.MustCompile(`(?i)node with given id|detached|box model|content quads`)

func (p *person) click(selector string) *person {
	p.t.Helper()
	// Buttons take no click for a moment after they have come under the pointer.
	click := chromedp.Click(chromedp.CSS("body:not(.settling) :is(" + selector + ")"))
	_, err := inBrowser(p, click)
	if err != nil && isReplaced.MatchString(err.Error()) {
		return p.do(click)
	}
	if err != nil {
		p.t.Fatalf("%v, on the page:\n%s", err, p.text())
	}
	return p
}

func (p *person) fill(selector, text string) *person {
	p.t.Helper()
	return p.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// eval returns the value of a script, which must be a string or promise one.
func (p *person) eval(script string) string {
	p.t.Helper()
	value, err := inBrowser(p, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	Check(p.t, err)
	return value
}

// text is empty while one page gives way to the next.
func (p *person) text() string {
	text, _ := inBrowser(p, chromedp.Evaluate[string](`document.readyState === "complete" ? document.body.innerText : ""`))
	return text
}

// sees waits until the page shows every part.
func (p *person) sees(parts ...string) *person {
	p.t.Helper()
	for _, part := range parts {
		for deadline := time.Now().Add(Patience); !strings.Contains(p.text(), part); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				p.t.Fatalf("want %q on the page:\n%s", part, p.text())
			}
		}
	}
	return p
}

// download follows a link that saves a JSON file, and returns the file's path.
func (p *person) download(selector string) string {
	p.t.Helper()
	dir, tab := p.t.TempDir(), chromedp.FromContext(p.ctx)
	call(p, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, BrowserContextID: tab.BrowserContextID, DownloadPath: dir,
	})
	p.click(selector)
	var saved []string
	Eventually(p.t, "the file is saved", func() bool {
		saved, _ = filepath.Glob(filepath.Join(dir, "*.json"))
		return len(saved) == 1 && readFile(saved[0]) != ""
	})
	return saved[0]
}

// enrol follows a link that names its holder, and ends in the inbox.
func (p *person) enrol(link string) *person {
	p.t.Helper()
	return p.open(link).click("#create").sees("Writes that wait for a person")
}
