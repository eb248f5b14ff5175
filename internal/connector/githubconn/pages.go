package githubconn

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"writ.example/writ/internal/action"
)

// A listing is all the pages of a list.
type listing struct {
	posts []post
	pages int
	// clockLag is how far GitHub's clock is behind ours.
	clockLag time.Duration
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^<]*\brel="?next\b`)

// readAll reads every page of one of the repository's lists. read makes a post of an item, or leaves it out.
func readAll[T any](ctx context.Context, j *job, path string, filters url.Values, read func(T) (post, bool)) (listing, error) {
	var all listing
	seen := map[int64]bool{}
	err := eachPage(ctx, j, path, filters, func(items []T, header http.Header) error {
		all.pages++
		all.clockLag = time.Since(serverTime(header))
		for _, item := range items {
			p, wanted := read(item)
			if p.id == 0 {
				return errUnreadable
			}
			// A new item pushes an old one on to the next page, where it comes again.
			if wanted && !seen[p.id] {
				all.posts, seen[p.id] = append(all.posts, p), true
			}
		}
		return nil
	})
	return all, err
}

// eachPage goes through one of the repository's lists, until visit returns an error.
func eachPage[T any](ctx context.Context, j *job, path string, filters url.Values, visit func([]T, http.Header) error) error {
	filters.Set("per_page", "100")
	asked := map[string]bool{}
	for query := filters; query != nil; {
		address := j.address(path + "?" + query.Encode())
		if asked[address] {
			return action.Errorf(codePagination, "the pages of %s lead in a circle", path)
		}
		asked[address] = true
		items, header, err := ask[[]T](ctx, j.api, http.MethodGet, address, nil)
		if err != nil {
			return err
		}
		if err := visit(items, header); err != nil {
			return err
		}
		if query, err = nextQuery(header, filters); err != nil {
			return err
		}
	}
	return nil
}

// nextQuery returns the query for the next page, or nil after the last. It takes
// only the query from the link, so that a reply cannot send the token elsewhere.
func nextQuery(header http.Header, filters url.Values) (url.Values, error) {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ", "))
	if link == nil {
		return nil, nil
	}
	_, rawQuery, _ := strings.Cut(link[1], "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, action.Errorf(codePagination, "the link to the next page is not valid")
	}
	maps.Copy(query, filters)
	return query, nil
}
