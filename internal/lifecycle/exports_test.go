package lifecycle_test

import (
	"os"
	"testing"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/spec"
)

const keptCopies = "out/.sandbox-export/kept/*/"

func finalExportOf(path string) *exportBlock {
	block := exportOf(path)
	block.When = spec.WhenDestroy
	return block
}

func TestFinalExportThatFailsBlocksDestroy(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create().ok()
		l.writeHost("out/logs", "not an export")
		l.declare(finalExportOf("/workspace/logs")).fails("Output path is taken")
		l.must(os.Remove(l.path("out/logs")))
		l.declare(finalExportOf("/workspace/logs")).ok()
		l.write("logs/log", "test 3 failed\n")

		l.writeHost("out/logs/mine", "not an export")
		refusal := l.destroy().blocked("missing: /workspace/logs", "output path is taken")
		l.onHost("out/logs/mine", "not an export")
		refusal.follow("export it elsewhere")
		l.destroy().ok()
		l.onHost("lab-export/logs/log", "test 3 failed\n")
	})
}

func TestOutlookTellsAPendingExportFromOneThatWillFailAgain(t *testing.T) {
	inLab(t, func(l *lab) {
		pending := func() {
			l.Helper()
			l.blockedBy()
			expect(l, "pending exports", l.outlook().PendingExports, []string{"/workspace/logs"})
		}
		l.create().ok()
		l.declare(finalExportOf("/workspace/logs")).ok()
		pending()
		l.cli("rm").blocked("does not exist")
		l.blockedBy("missing")
		l.write("logs/log", "ok\n")
		pending()

		l.writeHost("out/logs", "not an export")
		l.cli("rm").blocked("output path is taken")
		l.blockedBy("missing")
		l.must(os.Remove(l.path("out/logs")))
		pending()

		l.exec("rm -r logs").ok()
		l.cli("export").fails("does not exist").follow("give that export up")
		expect(l, "pending exports", len(l.outlook().PendingExports), 0)
	})
}

func TestCopyEditedOnTheHostIsKept(t *testing.T) {
	inLab(t, func(l *lab) {
		results := l.withResults()
		l.writeHost("out/results/report", "my notes")
		expect(l, "the export", l.standing(results), guard.Damaged)
		l.declare(results).ok("Earlier export kept", "edited on the host")
		l.onHost("out/results/report", "first\n")
		l.onHost(keptCopies+"results/report", "my notes")

		l.writeHost("taken/results", "not an export")
		results.Destination, results.Overwrite, results.Triggers = "taken", true, map[string]string{"again": "1"}
		l.declare(results).fails("Output path is taken")
		l.onHost("taken/results", "not an export")
	})
}

func TestTwoSandboxesNeverLeaveOneCopy(t *testing.T) {
	inLab(t, func(first *lab) {
		second := first.checkout()
		for name, l := range map[string]*lab{"first": first, "second": second} {
			l.create(func(s *spec.Sandbox) { s.Name = name }).ok()
			l.write("result", name)
			result := finalExportOf("/workspace/result")
			if result.Overwrite = true; l == second {
				result.Destination = first.path("out")
			}
			l.declare(result).ok()
		}
		first.destroy().ok()
		second.destroy().ok("Earlier export kept")
		first.onHost("out/result", "second")
		first.onHost(keptCopies+"result", "first")
	})
}

func TestExportThatWouldCopyItselfThroughAMountIsRefused(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(func(s *spec.Sandbox) {
			s.Mounts = []spec.Mount{{Source: ".", Target: "/workspace/host", ReadOnly: true}}
		}).ok()
		l.write("results/report", "first\n")
		work := exportOf("/workspace")
		l.declare(work).fails("Export would copy itself", `exclude "host"`)
		l.cli("rm").blocked().follow("export it elsewhere")
		l.onHost("../lab-export/workspace/results/report", "first\n")
		work.Exclude = []string{"host"}
		l.declare(work).ok()
		l.planIsEmpty()
	})
}

func TestRemedyWorksForAnInvisibleCharacterAndALostManifest(t *testing.T) {
	inLab(t, func(l *lab) {
		const dir = "/workspace/a\u200cb"
		l.create().ok()
		l.write(dir+"/f", "work")
		l.declare(exportOf(dir)).ok()
		l.must(os.RemoveAll(l.path("out/.sandbox-export")))
		l.planRemoval().blocked("missing", "hidden folder .sandbox-export").follow("and export it")
		l.blockedBy()
	})
}

func TestALostCopyOfAPathThatIsEmptyNowHasARemedyThatWorks(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create().ok()
		l.exec("mkdir out; echo work > out/file").ok()
		block := exportOf("/workspace/out")
		block.Destination = l.path("copy")
		l.declare(block).ok()
		l.must(os.RemoveAll(l.path("copy")))
		l.exec("rm out/file").ok()
		l.cli("rm").blocked("missing").follow("there is nothing to export").ok()
		l.cli("rm").ok()
	})
}
