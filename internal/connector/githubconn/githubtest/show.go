package githubtest

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// The addresses in replies lead nowhere. A client that follows one fails.
const (
	apiRoot = "https://api.github.invalid"
	webRoot = "https://github.invalid"
	repoAPI = apiRoot + "/repos/" + Repository
)

// An object is JSON. It is not made of the connector's types, so that a mistake in those would show.
type object map[string]any

// all gives one value to each of the named members.
func (o object) all(value any, names string) object {
	for name := range strings.FieldsSeq(names) {
		o[name] = value
	}
	return o
}

// links adds a member NAME_url for each name.
func (o object) links(under, names string) object {
	for name := range strings.FieldsSeq(names) {
		o[name+"_url"] = under + "/" + name
	}
	return o
}

// at adds the addresses of something in the repository.
func (o object) at(path string) object {
	return o.with(object{"url": repoAPI + path, "html_url": webRoot + "/" + Repository + path})
}

func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

func (s *Server) showUser(login string) object {
	address := apiRoot + "/users/" + url.PathEscape(login)
	user := object{"login": login, "id": s.accounts[login], "node_id": "U_" + login, "url": address, "type": "User", "gravatar_id": "", "site_admin": false}
	if strings.HasSuffix(login, "[bot]") {
		user["type"] = "Bot"
	}
	return user.links(address, "avatar events followers following gists html organizations received_events repos starred subscriptions")
}

func (s *Server) showRepository() object {
	return object{"id": 1, "node_id": "R_1", "name": "shop", "full_name": Repository, "owner": s.showUser("acme"), "default_branch": "main"}.
		at("").
		links(repoAPI, `archive assignees blobs branches clone collaborators comments commits compare contents contributors deployments
			downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges
			milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`).
		all(nil, "description homepage language license mirror_url").
		all(true, "private has_issues").
		all(false, "fork archived disabled has_downloads has_pages has_projects has_wiki").
		all(0, "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count").
		all(s.now(), "created_at pushed_at updated_at")
}

func showTree(c *commit) object { return object{"sha": c.sha, "url": repoAPI + "/git/trees/" + c.sha} }

func showParents(c *commit) []object {
	parents := []object{}
	for _, parent := range c.parents {
		parents = append(parents, object{"sha": parent.sha}.at("/commit/"+parent.sha))
	}
	return parents
}

func (s *Server) showCommit(c *commit) object {
	inner := object{"message": c.message, "comment_count": 0, "tree": showTree(c), "url": repoAPI + "/git/commits/" + c.sha}.all(nil, "author committer")
	return object{"sha": c.sha, "node_id": "C_" + c.sha, "commit": inner, "parents": showParents(c)}.
		at("/commit/"+c.sha).links(repoAPI, "comments").all(s.showUser("acme"), "author committer")
}

func (s *Server) showText(t text) object {
	return object{
		"id": t.id, "node_id": fmt.Sprint("T_", t.id), "body": t.body, "user": s.showUser(t.author),
		"author_association": "MEMBER", "created_at": t.created, "updated_at": t.updated,
	}
}

func (s *Server) showComment(c *comment) object {
	return s.showText(c.text).at(fmt.Sprint("/issues/comments/", c.id)).links(repoAPI, "issue")
}

// showThread gives what the forms of issues and pull requests share. Its id is not its number.
func (s *Server) showThread(i *issue) object {
	shown := s.showText(i.text).all(nil, "assignee milestone closed_at").
		with(object{"id": 9000 + i.id, "number": i.id, "title": i.title, "state": i.state, "locked": false, "labels": []string{}})
	if i.state == "closed" {
		shown["closed_at"] = i.updated
	}
	return shown
}

func (s *Server) showIssue(i *issue) object {
	shown := s.showThread(i).at(fmt.Sprint("/issues/", i.id)).links(repoAPI, "comments events labels repository").
		with(object{"comments": len(s.thread(i)), "state_reason": nil})
	if i.stateReason != "" {
		shown["state_reason"] = i.stateReason
	}
	if i.pull != nil {
		shown["pull_request"] = object{}.at(fmt.Sprint("/pull/", i.id)).links(repoAPI, "diff patch")
	}
	return shown
}

// showListedPull is the short form, which does not say whether or by whom it was merged.
func (s *Server) showListedPull(i *issue) object {
	p := i.pull
	end := func(branch string, c *commit) object {
		return object{"label": "acme:" + branch, "ref": branch, "sha": c.sha, "repo": s.showRepository(), "user": s.showUser("acme")}
	}
	shown := s.showThread(i).at(fmt.Sprint("/pull/", i.id)).
		links(repoAPI, "comments commits diff issue patch review_comment review_comments statuses").
		all(nil, "auto_merge merge_commit_sha merged_at").
		with(object{
			"head": end(p.head, p.tip), "base": end(p.base, s.branches[p.base]), "draft": p.draft,
			"_links": object{}.all(object{"href": repoAPI}, "comments commits html issue review_comment review_comments self statuses"),
		})
	if p.stack != nil {
		shown["stack"] = s.showStack(i)
	}
	if p.mergeCommit != nil {
		shown["merge_commit_sha"], shown["merged_at"] = p.mergeCommit.sha, i.updated
	}
	return shown
}

func (s *Server) showPull(i *issue) object {
	commits, files := ahead(s.branches[i.pull.base], i.pull.tip)
	shown := s.showListedPull(i).all(0, "deletions review_comments").all(len(files), "additions changed_files").with(object{
		"comments": len(s.thread(i)), "commits": len(commits), "maintainer_can_modify": false,
		"mergeable": true, "mergeable_state": "clean", "merged": false, "merged_by": nil,
	})
	if i.pull.mergedBy != "" {
		shown.with(object{"mergeable": nil, "mergeable_state": "unknown", "merged": true, "merged_by": s.showUser(i.pull.mergedBy)})
	}
	return shown
}
