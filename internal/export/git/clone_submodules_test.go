//go:build unix

package git

import (
	"os"
	"testing"
)

func TestSubmodulesAreClonedOnRequestWithTheParentsCredentials(t *testing.T) {
	l := newLab(t)
	server := l.serve("ci", "t0ken")
	l.sh(`link() { git config -f .gitmodules submodule.$1.path $1; git config -f .gitmodules submodule.$1.url $2; mkdir $1
			git update-index --add --cacheinfo 160000,$(git -C ../$1.git rev-parse main),$1; }
		git clone -q --bare seed inner.git
		git clone -q seed lib; cd lib; link inner ../inner.git; save; git clone -q --bare . ../lib.git
		cd ../seed; link lib ` + server.URL + `/lib.git; save; git push -q origin main
		cd ../lib; echo later > a; save; git push -q ../lib.git main`)
	l.clone(urlOf(server, "ci:t0ken@"), "")
	l.prints("ls -A box/lib", "")

	dir, remove, err := Clone(l.Context(), urlOf(server, "ci:t0ken@"), "", true)
	l.must(err)
	defer remove()
	l.must(os.RemoveAll("box"))
	l.must(os.Rename(dir, "box"))
	l.prints("cd box; cat lib/a lib/inner/a; git status --short; git submodule status --recursive | cut -c1 | wc -w | xargs; grep -rl -e t0ken -e "+l.dir+" . || true", "one\none\n0")
	l.leaves()
	l.sh("echo edit > box/lib/inner/a")
	l.leaves(`submodule "lib" has changes`)
}

func TestASubmoduleOnTheHostNeedsTheUsersConsent(t *testing.T) {
	l := newLab(t)
	l.sh("git clone -q --bare seed private.git; cd seed; git submodule -q add ../private.git lib; save; git push -q origin main")
	_, _, err := Clone(l.Context(), "origin.git", "", true)
	l.fails(err, `submodule "lib"`, "protocol.file.allow")
	l.sh("git config -f .gitconfig protocol.file.allow always")
	dir, remove, err := Clone(l.Context(), "origin.git", "", true)
	l.must(err)
	defer remove()
	l.prints("cat "+dir+"/lib/a", "one")
}

func TestSubmoduleLocation(t *testing.T) {
	for _, c := range [][3]string{
		{"https://ci:t@host/team/app.git", "../lib.git", "https://ci:t@host/team/lib.git"},
		{"https://ci:t@host/app.git", "../../../other/lib.git", "https://ci:t@host/other/lib.git"},
		{"https://ci:t@host/app.git", "https://host/lib.git", "https://ci:t@host/lib.git"},
		{"https://ci:t@host/app.git", "https://other/lib.git", "https://other/lib.git"},
		{"https://ci:t@host/app.git", "http://host/lib.git", "http://host/lib.git"},
		{"git@host:team/app.git", "../lib.git", "git@host:team/lib.git"},
	} {
		if got := submoduleLocation(c[0], c[1]); got != c[2] {
			t.Errorf("%s of %s is %s, want %s", c[1], c[0], got, c[2])
		}
	}
}
