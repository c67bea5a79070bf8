package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/gitref"
)

const (
	// remoteName is one that the user's configuration has no settings for.
	remoteName = "terraform-provider-sandbox"
	fetchedRef = "refs/sandbox/fetched"
	remoteRefs = "refs/sandbox/remote/*"
	exitGrace  = 2 * time.Second

	checkAccess = "Check the address, that the remote is up, and that git on this host can reach it without asking for a password."

	credentialHelper = `!f() { cat >/dev/null; test "$1" != get || printf 'username=%s\npassword=%s\n' "$SANDBOX_GIT_USERNAME" "$SANDBOX_GIT_PASSWORD"; }; f`
)

// remote runs git with the user's configuration, to reach one repository.
type remote struct {
	runner
	location string // for git
	label    string // for people
}

func newRemote(repository string) (remote, error) {
	if err := gitref.ValidateRepository(repository); err != nil {
		return remote{}, err
	}
	r := remote{runner: runner{env: userEnv(), grace: exitGrace}, location: gitref.Redact(repository), label: gitref.Redact(repository)}
	if a, ok := gitref.ParseURL(repository); ok && a.Userinfo != "" && !a.IsSSH() {
		r.runner = r.authenticated(a)
	}
	if rest, ok := strings.CutPrefix(repository, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return remote{}, fmt.Errorf("expand %q: %w; give an absolute path", repository, err)
		}
		r.location = filepath.Join(home, rest)
	} else if gitref.IsLocal(repository) && !filepath.IsAbs(repository) {
		// Git would take a bare word for a remote's name, and refuse a leading dash.
		r.location = "./" + repository
	}
	r.runner = r.with(setting{"remote." + remoteName + ".url", r.location})
	return r, nil
}

// authenticated hands a URL's credentials to git through a helper for that one
// server. They are then in no argument, and in no file that git writes.
func (r runner) authenticated(a gitref.Address) runner {
	rawUser, rawPassword, hasPassword := strings.Cut(a.Userinfo, ":")
	// Git sends nothing for an empty user, and servers that allow one allow any.
	user, password := cmp.Or(gitref.Unescape(rawUser), "git"), gitref.Unescape(rawPassword)
	scope := "credential." + a.Scheme + "://" + a.Host
	if hasPassword {
		// The user's own helpers must neither override the password nor store it.
		r = r.with(setting{scope + ".helper", ""})
	}
	r.secrets = []string{base64.StdEncoding.EncodeToString([]byte(user + ":" + password)), rawPassword, password}
	// GitHub documents the token as the user, with a fixed word as the password.
	if password == "" || len(user) >= minToken {
		r.secrets = append(r.secrets, rawUser, user)
	}
	r.secrets = slices.DeleteFunc(r.secrets, func(s string) bool { return s == "" })
	return r.with(setting{scope + ".username", user}, setting{scope + ".helper", credentialHelper}).
		withEnv("SANDBOX_GIT_USERNAME="+user, "SANDBOX_GIT_PASSWORD="+password)
}

// minToken is the length from which a user name may be a token. Masking shorter
// ones, such as "git", would garble messages.
const minToken = 16

func (r remote) in(local repo) runner { return r.withEnv("GIT_DIR=" + local.gitDir) }

// tip returns the commit at a branch, or "" if there is no such branch.
func (r remote) tip(ctx context.Context, local repo, branch string) (string, error) {
	var tip string
	err := r.in(local).each(ctx, '\n', func(line string) error {
		// The pattern also matches the end of a longer name.
		if hash, name, _ := strings.Cut(line, "\t"); name == headsPrefix+branch && isHash(hash) {
			tip = hash
		}
		return nil
	}, "ls-remote", "--heads", "--", remoteName, headsPrefix+branch)
	return tip, explain(err, fmt.Sprintf("cannot read %q", r.label), checkAccess)
}

// fetchAs brings a ref, or those that match a pattern, into local.
func (r remote) fetchAs(ctx context.Context, local repo, ref, as string, options ...string) error {
	args := slices.Concat([]string{"fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow"},
		options, []string{"--", remoteName, "+" + ref + ":" + as})
	err := r.in(local).run(ctx, args...)
	if f, failed := errors.AsType[*failure](err); failed && f.code == 1 && f.words == "" && strings.HasSuffix(ref, "*") {
		return nil // nothing matched
	}
	return explain(err, fmt.Sprintf("cannot fetch %q from %q", ref, r.label), "Check that it exists there, and that the remote is up.")
}

// fetch brings a ref or a commit into local, and returns the commit.
func (r remote) fetch(ctx context.Context, local repo, ref string, options ...string) (string, error) {
	if err := r.fetchAs(ctx, local, ref, fetchedRef, options...); err != nil {
		return "", err
	}
	return local.output(ctx, "rev-parse", "--verify", fetchedRef+"^{commit}")
}

// fetchEverything brings every ref, a tag's and a pull request's too, to below remoteRefs.
func (r remote) fetchEverything(ctx context.Context, local repo, options ...string) error {
	return r.fetchAs(ctx, local, "refs/*", remoteRefs, options...)
}

// reaches reports whether commit is in the history of a revision. Asking for it by name could make git try to fetch it.
func (r repo) reaches(ctx context.Context, revision, commit string) (held bool, err error) {
	err = r.each(ctx, '\n', func(hash string) error {
		held = held || hash == commit
		return nil
	}, "rev-list", revision, "--")
	return held && err == nil, err
}

// Holds asks the remote whether the branch, or else any of its refs, contains commit.
// A remote that does not answer is an error.
func Holds(ctx context.Context, repository, branch, commit string) (bool, error) {
	r, err := newRemote(repository)
	if err := errors.Join(err, gitref.ValidateBranch(branch)); err != nil {
		return false, err
	}
	if !isHash(commit) {
		return false, fmt.Errorf("%q is not the full hash of a commit: take the export again", commit)
	}
	dir, remove, err := newTemp()
	if err != nil {
		return false, err
	}
	defer remove()
	local, err := newRepo(dir, formatOf(commit))
	if err != nil {
		return false, err
	}
	tip, err := r.tip(ctx, local, branch)
	if err != nil || tip == commit {
		return err == nil, err
	}
	// Commits are enough. A server that cannot filter sends everything.
	const commitsOnly = "--filter=tree:0"
	if tip != "" {
		if tip, err = r.fetch(ctx, local, headsPrefix+branch, commitsOnly); err != nil {
			return false, err
		} else if held, err := local.reaches(ctx, tip, commit); held || err != nil {
			return held, err
		}
	}
	if err := r.fetchEverything(ctx, local, commitsOnly); err != nil {
		return false, err
	}
	return local.reaches(ctx, "--glob="+remoteRefs, commit)
}
