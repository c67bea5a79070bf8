//go:build unix

package git

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func TestATokenWorksOverHTTPAndIsStoredNowhere(t *testing.T) {
	l := newLab(t)
	l.sh(`git config -f .gitconfig credential.helper store; git -C origin.git config uploadpack.allowFilter true`)
	server := l.serve("me", "s3cret/'$x")
	target := Target{Repository: urlOf(server, "me:s3cret%2F'$x@"), Branch: "out", Lineage: "sbx-1"}
	l.clone(target.Repository, "")
	l.prints(`git -C box remote get-url origin`, urlOf(server, ""))
	l.sh(`echo two >box/a`)
	first := l.push(target)
	l.sh(`echo three >box/a`)
	l.holds(target, l.push(target), true)
	l.holds(target, first, true)
	l.holds(target, strings.Repeat("1", 40), false)
	l.prints(`grep -rl s3cret . || true`, "")
}

func TestATokenMayStandInPlaceOfTheUser(t *testing.T) {
	l := newLab(t)
	l.clone(urlOf(l.serve("s3cret", ""), "s3cret@"), "")
	l.clone(urlOf(l.serve("git", "s3cret"), ":s3cret@"), "")
	l.prints(`cat box/a; grep -rl s3cret . || true`, "one")
}

func TestTheUsersCredentialsAreUsedAndNeverAskedFor(t *testing.T) {
	l := newLab(t)
	server := l.serve("me", "s3cret")
	_, _, err := Clone(t.Context(), urlOf(server, ""), "", false)
	l.fails(err, "terminal prompts disabled")

	l.sh(`git config -f .gitconfig credential.helper store; echo ` + urlOf(server, "me:s3cret@") + ` >.git-credentials`)
	l.clone(urlOf(server, ""), "")
	l.clone(urlOf(server, "me@"), "")
}

func TestNoErrorHoldsAToken(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	w, server := l.capture(), l.serve("me", "other")
	check := func(userinfo, cause string) {
		repository := urlOf(server, userinfo+"@")
		_, _, cloneErr := Clone(t.Context(), repository, "", false)
		_, pushErr := w.Push(t.Context(), Target{Repository: repository, Branch: "out"})
		_, holdsErr := Holds(t.Context(), repository, "out", strings.Repeat("1", 40))
		for _, err := range []error{cloneErr, pushErr, holdsErr} {
			l.fails(err, cause, urlOf(server, ""))
			if s := err.Error(); strings.Contains(s, "s3cret") || strings.Contains(s, base64.RawStdEncoding.EncodeToString([]byte(userinfo))) {
				t.Errorf("the token is in: %v", err)
			}
		}
	}
	check("me:s3cret", "not welcome")
	check("s3cret", "not welcome")
	check("s3cret-0123456789:x-oauth-basic", "not welcome")
	server.Close()
	check("me:s3cret", "unable to access")
}

func TestCancellingEndsGitsChildren(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh(`mkfifo alive never; printf '#!/bin/sh\ntrap "" TERM\nexec 3>%s/alive\nread x <%s/never\n' "$PWD" "$PWD" >origin.git/hooks/pre-receive
		chmod +x origin.git/hooks/pre-receive`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		// The pipe opens when the hook starts, and ends when it dies.
		alive, err := os.Open("alive")
		cancel()
		if err == nil {
			_, err = io.Copy(io.Discard, alive)
			alive.Close()
		}
		ended <- err
	}()
	if _, err := l.capture().Push(ctx, toBranch("out")); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	l.must(<-ended)
}
