package acceptance

import (
	"os"
	"testing"
)

func TestCoreStateOfTheFirstReleaseIsStillRead(t *testing.T) {
	skipOnCluster(t)
	l := newLab(t)
	l.Must(os.CopyFS(l.Dir, os.DirFS("testdata/state-v1")))
	l.Must(os.Rename(l.Path("state.json"), l.Path("terraform.tfstate")))
	l.TF("init").OK()
	l.Plan("-refresh=false").OK()

	// The engine that made the workspace is named only in its private data.
	l.Plan("-target=sandbox_workspace.bench").Fails("Different engine")
}
