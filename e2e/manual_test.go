package e2e

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// linkTarget matches that of an inline link, an image or a link's definition.
	linkTarget  = regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// markdownUnder returns the paths of the pages in a directory, without those of installed packages.
func markdownUnder(t *testing.T, dir string) (pages []string) {
	Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", ".venv", "dist"}, entry.Name()):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			pages = append(pages, path)
		}
		return nil
	}))
	Equal(t, "there are pages", len(pages) > 0, true)
	return pages
}

func proseOf(page string) string { return fencedBlock.ReplaceAllString(readFile(page), "") }

// A pageLink leads to a file of the repository, and perhaps to a heading in it.
type pageLink struct{ file, anchor string }

func linksOf(t *testing.T, page string) (links []pageLink) {
	for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(proseOf(page), ""), -1) {
		target, err := url.Parse(match[1] + match[2])
		Check(t, err)
		switch {
		case target.IsAbs():
		case target.Path == "":
			links = append(links, pageLink{page, target.Fragment})
		default:
			links = append(links, pageLink{filepath.Join(filepath.Dir(page), target.Path), target.Fragment})
		}
	}
	return links
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range headingLine.FindAllStringSubmatch(proseOf(page), -1) {
		words := strings.ToLower(linkTarget.ReplaceAllString(match[1], ""))
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(words, ""), " ", "-")
		earlier := seen[anchor]
		seen[anchor]++
		if earlier > 0 {
			anchor = fmt.Sprint(anchor, "-", earlier)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	for _, page := range markdownUnder(t, "..") {
		for _, link := range linksOf(t, page) {
			if _, err := os.Stat(link.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link.file)
			} else if link.anchor != "" && !slices.Contains(anchorsOf(link.file), link.anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, link.anchor, link.file)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	index := filepath.Join("..", "docs", "README.md")
	listed := linksOf(t, index)
	for _, page := range markdownUnder(t, filepath.Dir(index)) {
		if page != index && !slices.ContainsFunc(listed, func(link pageLink) bool { return link.file == page }) {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}
