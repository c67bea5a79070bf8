package acceptance

import (
	"os"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

func TestCoreCopyFollowsDockersRulesAndWakesNothing(t *testing.T) {
	l := created(t, "--user", "app", "--disposable", "--mode", "stopped")
	in := func(name string) string { return l.Name + ":" + name }
	l.WriteFile("hand/out.txt", "handout")
	l.Must(os.Symlink("../../etc/passwd", l.Path("hand/link")))
	for _, c := range [][2]string{
		{"hand", in("/workspace")}, {"hand/.", in("/workspace")}, {"hand", in("/workspace/renamed")}, {"hand/out.txt", in("/workspace/other.txt")},
	} {
		l.CLI("cp", c[0], c[1]).OK()
	}
	l.Run("sh", "-c", "tar -C hand -c out.txt | "+text.Shell(enginetest.Binary, "cp", "-", in("/tmp"))).OK()
	l.CLI("cp", "hand/out.txt", in("/absent/")).Exits(1, "no directory")
	l.CLI("cp", "hand", in("/workspace/other.txt")).Exits(1, "is a file")
	l.CLI("cp", "hand", in("/proc")).Exits(1, "memory")
	l.CLI("cp", in("other.txt"), ".").Exits(1, `try "/workspace/other.txt"`)
	l.CLI("cp", "a", "b").Exits(2)
	l.CLI("cp", in("/workspace"), "back").OK()
	l.CLI("cp", in("/workspace/hand"), "back/renamed").OK()
	l.CLI("cp", "-L", in("/workspace/hand/link"), "followed").OK()
	equal(t, "what came back", l.Run("sh", "-c", "cd back; find . ! -type d | sort | xargs; readlink link; grep -c ^root: ../followed").OK().Stdout,
		"./hand/link ./hand/out.txt ./link ./other.txt ./out.txt ./renamed/hand/link ./renamed/hand/out.txt ./renamed/link ./renamed/out.txt\n../../etc/passwd\n1\n")
	l.Run("sh", "-c", text.Shell(enginetest.Binary, "cp", in("/tmp/out.txt"), "-")+" | tar -xO").OK("handout")
	l.CLI("journal", l.Name).OK().Lacks("started", "exported")
	equal(t, "the owners", l.Sh(l.Name, "stat -c %U hand hand/out.txt other.txt /tmp/out.txt | uniq"), "app")
}

func TestACopyOutNeverWritesThroughALink(t *testing.T) {
	l := created(t, "--disposable", "--mode", "keep_alive")
	l.WriteFile("private/key", "mine")
	l.Sh(l.Name, "ln -s "+l.Path("private")+" dir; ln -s "+l.Path("private/key")+" file; touch suid; chmod 4755 suid; mkfifo pipe")
	l.CLI("cp", l.Name+":/workspace", "out").OK()
	l.Sh(l.Name, "rm dir file; mkdir dir; echo theirs | tee dir/key > file; touch added")
	l.CLI("cp", l.Name+":/workspace/.", "out").Exits(1, "a directory on one side")
	equal(t, "whether a part was copied", l.Exists("out/added"), false)
	l.Sh(l.Name, "rm -r dir")
	l.CLI("cp", l.Name+":/workspace/.", "out").OK()
	equal(t, "the key", l.ReadFile("private/key"), "mine")
	equal(t, "what is there", l.Run("sh", "-c", "cat out/file; stat -c %a out/suid; ls -A out | xargs").OK().Stdout, "theirs\n755\nadded dir file suid\n")
	l.CLI("cp", l.Name+":/bin", "bin", "--max-size", "1k").Exits(1, "too large")
	equal(t, "whether a failed copy left anything", l.Run("sh", "-c", "ls -A | grep -e bin -e sandbox-cp").Stdout, "")
}

func TestACopyIntoAStoppedSandboxMakesItsExportStale(t *testing.T) {
	l := created(t, "--mode", "stopped", "--setup", "for i in $(seq 300); do echo $i > f$i; done; mkdir d; echo old > d/f")
	l.CLI("export", l.Name, "/workspace", "--to", "out").OK()
	l.CLI("ls").OK("safe")
	l.WriteFile("f", "new\n")
	l.CLI("cp", "f", l.Name+":/workspace/d/f").OK()
	l.CLI("ls").OK("blocked: stale")
}

func TestCoreDiffGoesByTheLastExportOrElseTheSource(t *testing.T) {
	l := newLab(t)
	for name, content := range map[string]string{"same": "same\n", "edited": "one\ntwo\n", "removed": "gone\n", "script": "true\n"} {
		l.WriteFile("src/"+name, content)
	}
	l.CLI("create", l.Name, "--image", enginetest.Image, "--source", "src", "--disposable").OK()
	equal(t, "the changes", l.CLI("diff", l.Name, "--exit-code").OK().Stdout, "")
	l.Sh(l.Name, `printf 'one\n\033[2Jthree\r\n' > edited; rm removed; chmod +x script; head -c 9 /dev/zero > binary; yes | head -c 5000000 > large; touch "$(printf 'odd\033')"`)
	l.CLI("stop", l.Name).OK()
	equal(t, "the changes", l.CLI("diff", l.Name, "--exit-code").Exits(1).Stdout, `added    /workspace/binary
changed  /workspace/edited
added    /workspace/large
added    /workspace/odd\x1b
removed  /workspace/removed
changed  /workspace/script
`)
	l.CLI("diff", l.Name, "--patch").OK("-two", `+\x1b[2Jthree\r`, "-gone", "binary, from 0 to 9 bytes", "not shown, from 0 to 5000000", "executable").Lacks("\x1b")
	l.CLI("diff", l.Name, "absent").Exits(1, "Path not found")
	for _, format := range spec.Formats {
		l.CLI("export", l.Name, "/workspace", "--to", "out", "--format", format, "--exclude", "*.tmp").OK()
		l.Sh(l.Name, "echo "+format+" >> same; date > a.tmp")
		equal(t, "the changes", l.CLI("diff", l.Name, "--json").OK().Line(), `[{"path":"/workspace/same","kind":"changed","since":"export"}]`)
		l.CLI("diff", l.Name, "same", "-p").OK("+" + format).Lacks("+same")
	}
	l.Sh(l.Name, "echo x >> /etc/passwd")
	l.CLI("diff", l.Name, "/etc/passwd", "--json").OK(`"kind":"changed","since":"image"`)
	l.Must(os.RemoveAll(l.Path("out")))
	l.CLI("diff", l.Name).Exits(1, "is missing")
}

func TestDiffOfACloneGoesByTheCommitThatItGotOrPushed(t *testing.T) {
	l := newLab(t)
	const commit = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm next"
	l.Run("sh", "-c", "git init -q -b main origin && cd origin && echo one > a && echo built > .gitignore && "+commit).OK()
	l.CLI("create", l.Name, "--image", enginetest.Image, "--source", "origin", "--git-ref", "main").OK()
	l.Run("sh", "-c", "cd origin && echo later > b && "+commit).OK()
	l.Sh(l.Name, "echo two >> a; touch built")
	equal(t, "the changes", l.CLI("diff", l.Name).OK().Stdout, "changed  /workspace/a\n")
	l.Config(`data "sandbox" "lab" { name = local.name }
resource "sandbox_export" "work" {
  sandbox_id = data.sandbox.lab.id
  path       = "/workspace"
  git        = { repository = "./origin", branch = "work" }
}`).Apply().OK()
	l.Sh(l.Name, "echo three >> a")
	l.CLI("diff", l.Name, "--patch").OK("+three").Lacks("+two", "built", ".git")
}
