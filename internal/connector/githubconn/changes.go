package githubconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
)

const (
	maxPreviewBytes = 64 << 10
	// maxComparedFiles is where GitHub ends a comparison's list of files, without saying so.
	maxComparedFiles = 300
)

// previewChanges shows the commits and files that the pinned head would bring to the base.
// It compares commits and not names, since a tag can have the name of a branch.
func (j *job) previewChanges(ctx context.Context, baseField, headline string) (_ action.Preview, commits int, _ error) {
	baseSHA, err := j.tipOf(ctx, baseField, j.Base)
	if err != nil {
		return action.Preview{}, 0, err
	}
	comparison, err := call[comparisonReply](ctx, j, http.MethodGet, "compare/"+url.PathEscape(baseSHA+"..."+j.HeadSHA), nil)
	if isMissing(err) {
		err = invalid.Under(invalid.Errorf(baseField, "%s and %s have no history in common", j.Base, j.Head), "args")
	}
	if err != nil {
		return action.Preview{}, 0, err
	}
	commits, files := comparison.TotalCommits, changedFiles(comparison)

	// The lists come before the patches, so that they are the last to be cut.
	var text strings.Builder
	for _, commit := range comparison.Commits {
		subject, _, _ := strings.Cut(commit.Commit.Message, "\n")
		fmt.Fprintf(&text, "commit %s %s\n", short(commit.SHA), clip.Text(subject, 100))
	}
	for _, file := range files {
		fmt.Fprintf(&text, "%s %q\n", file.Status, file.Filename)
	}
	unshown := 0
	for _, file := range files {
		if file.Patch == "" {
			unshown++
			continue
		}
		fmt.Fprintf(&text, "--- %q\n+++ %q\n%s\n", cmp.Or(file.PreviousFilename, file.Filename), file.Filename, file.Patch)
	}

	preview := action.Preview{
		Summary: fmt.Sprintf("%s, from %s at %s into %s: %s, %s", headline, j.Head, short(j.HeadSHA), j.Base, count(commits, "commit"), count(len(files), "file")),
		Diff:    clip.Text(text.String(), maxPreviewBytes),
	}
	if text.Len() > maxPreviewBytes || len(files) >= maxComparedFiles || len(comparison.Commits) < commits {
		preview.Warnings = append(preview.Warnings, "The change is too large to show in full. Read the rest on GitHub.")
	}
	if unshown > 0 {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("No patch is shown for %s. GitHub gives none for one that is binary, very large or only renamed.", count(unshown, "file")))
	}
	return preview, commits, nil
}

func changedFiles(comparison comparisonReply) []fileReply {
	files := comparison.Files
	if files != nil {
		return files
	}
	// Gitea lists them by commit.
	for _, commit := range comparison.Commits {
		for _, file := range commit.Files {
			if !slices.ContainsFunc(files, func(f fileReply) bool { return f.Filename == file.Filename }) {
				files = append(files, file)
			}
		}
	}
	return files
}

func short(sha string) string { return sha[:min(len(sha), 12)] }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
