package githubconn

import "time"

// These are the members of GitHub's replies that the connector reads. One that is absent or null is zero.

type userReply struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// accountID is zero for an account that has been deleted: GitHub shows those as nobody, or as "ghost".
func (u userReply) accountID() int64 {
	if u.Login == "ghost" {
		return 0
	}
	return u.ID
}

type appReply struct {
	Slug string `json:"slug"`
}

type repositoryReply struct {
	Name string `json:"name"`
}

type tokenReply struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A postReply is what pull requests, issues and comments have in common.
type postReply struct {
	User      userReply `json:"user"`
	HTMLURL   string    `json:"html_url"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
}

type commentReply struct {
	postReply
	ID        int64 `json:"id"`
	Reactions struct {
		TotalCount int `json:"total_count"`
	} `json:"reactions"`
}

// A threadReply is what pull requests and issues have in common.
type threadReply struct {
	postReply
	Number int    `json:"number"`
	Title  string `json:"title"`
	State  string `json:"state"`
	Labels []struct {
		Name string `json:"name"`
	} `json:"labels"`
	Assignees []userReply `json:"assignees"`
	Milestone *struct {
		Title string `json:"title"`
	} `json:"milestone"`
	Comments int `json:"comments"`
}

type issueReply struct {
	threadReply
	StateReason string `json:"state_reason"`
	// PullRequest is set if the issue is one.
	PullRequest *struct{} `json:"pull_request"`
}

type pullReply struct {
	threadReply
	Head           pullBranch `json:"head"`
	Base           pullBranch `json:"base"`
	Draft          bool       `json:"draft"`
	ReviewComments int        `json:"review_comments"`
	// Mergeable is nil until GitHub has worked it out.
	Mergeable      *bool     `json:"mergeable"`
	MergeableState string    `json:"mergeable_state"`
	Merged         bool      `json:"merged"`
	MergedBy       userReply `json:"merged_by"`
	MergeCommitSHA string    `json:"merge_commit_sha"`
	Stack          *struct {
		Base pullBranch `json:"base"`
	} `json:"stack"`
}

type pullBranch struct {
	Label string `json:"label"`
	Ref   string `json:"ref"`
	SHA   string `json:"sha"`
}

type branchReply struct {
	Name   string `json:"name"`
	Commit struct {
		SHA string `json:"sha"`
		// Gitea says id where GitHub says sha.
		ID string `json:"id"`
	} `json:"commit"`
}

type ruleReply struct {
	Type string `json:"type"`
}

type commitReply struct {
	SHA     string `json:"sha"`
	Message string `json:"message"`
}

type comparisonReply struct {
	TotalCommits int `json:"total_commits"`
	Commits      []struct {
		SHA    string      `json:"sha"`
		Commit commitReply `json:"commit"`
		Files  []fileReply `json:"files"`
	} `json:"commits"`
	Files []fileReply `json:"files"`
}

type fileReply struct {
	Filename         string `json:"filename"`
	PreviousFilename string `json:"previous_filename"`
	Status           string `json:"status"`
	Patch            string `json:"patch"`
}

type mergeReply struct {
	Merged bool   `json:"merged"`
	SHA    string `json:"sha"`
}

type backgroundMergeReply struct {
	Status  string `json:"status"`
	Details struct {
		UUID    string `json:"uuid"`
		SHA     string `json:"sha"`
		Message string `json:"message"`
	} `json:"details"`
}
