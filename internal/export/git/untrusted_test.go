//go:build unix

package git

import "testing"

func TestNothingPlantedInASandboxActsOnTheHost(t *testing.T) {
	l := newLab(t)
	l.sh(`cd seed; git submodule -q add "$PWD/../origin.git" lib; save; git push -q origin main`)
	l.clone("origin.git", "")
	l.sh(`top=$PWD; printf '#!/bin/sh\ntouch %s/ran\n' "$top" >mark; chmod +x mark; git init -q --bare decoy.git
		git config -f .gitconfig filter.users.clean "$top/mark"; mkdir -p .config/git; echo new >.config/git/ignore
		cd box; git submodule -q update --init; git clone -q ../origin.git inner
		for dir in . lib inner; do (
			cd $dir; hooks=$(git rev-parse --git-path hooks); mkdir -p $hooks
			for hook in pre-push pre-commit post-commit post-index-change reference-transaction; do cp "$top/mark" $hooks/$hook; done
			for key in core.fsmonitor filter.planted.clean credential.helper core.alternateRefsCommand gpg.program; do git config $key "$top/mark"; done
			git config "url.$top/decoy.git.insteadOf" ./origin.git
			printf 'a filter=planted\nnew filter=users\n' >.gitattributes; echo edited >a; echo new >new
		) done`)
	l.leaves(`"a" (needs filter "planted", which only git in the sandbox can run)`, `nested repository "inner"`, `submodule "lib" has changes`)
	l.push(toBranch("out"))
	l.prints(`ls ran 2>/dev/null || true; git -C decoy.git for-each-ref; git -C origin.git show out:a out:new`, "one\nnew")
	// The traps are real: git springs them when it trusts the directory.
	l.prints(`git -C box add a; ls ran`, "ran")
}

func TestASandboxCannotBorrowTheHostsObjects(t *testing.T) {
	for name, plant := range map[string]string{
		"alternates": `echo "$host/objects" >objects/info/alternates`,
		"commondir":  `echo "$host" >commondir`,
		"link":       `rm -r objects; ln -s "$host/objects" objects`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.sh(`host=$PWD/seed/.git; git init -q box; cd box/.git; git -C "$host" rev-parse HEAD >HEAD; ` + plant + `; git cat-file -e HEAD:a`)
			_, err := l.capture().Push(t.Context(), toBranch("out"))
			l.fails(err, "damaged or incomplete")
		})
	}
}

var badObjects = map[string]string{
	"wrong content": `file() { git rev-parse HEAD:$1 | sed 's,..,.git/objects/&/,'; }; echo 1 >x; echo 2 >y; save; cp -f $(file x) $(file y)`,
	"cut pack":      `cd .git/objects/pack; head -c 100 *.pack >cut; mv cut pack-cut.pack`,
	"missing blob":  `echo 1 >x; save; git rm -q x; save; rm -f $(git rev-parse HEAD~:x | sed 's,..,.git/objects/&/,')`,
	"tree with .git": `tree=$(printf '040000 tree %s\t.git\n' $(git rev-parse HEAD^{tree}) | git mktree)
			git update-ref HEAD $(git commit-tree -m x $tree)`,
	"HEAD is a blob": `git rev-parse HEAD:a >x; mv x .git/HEAD`,
}

func TestBadObjectsAreNeverPushed(t *testing.T) {
	for name, plant := range badObjects {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.clone("origin.git", "")
			l.sh(`cd box; ` + plant)
			_, err := l.capture().Push(t.Context(), toBranch("out"))
			l.fails(err, "damaged or incomplete")
		})
	}
}

func TestGraftsAndReplacementsHideNoWork(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh(`cd box; git checkout -qb spike; echo s >a; save; git checkout -q --orphan other; save
		git replace --graft HEAD spike; mkdir -p .git/info; echo $(git rev-parse HEAD spike) >.git/info/grafts`)
	l.leaves(`branch "spike"`)
}
