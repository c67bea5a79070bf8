package paths

import "testing"

func TestInArchive(t *testing.T) {
	for _, c := range [][3]string{
		{"/a/work", "work/", ""}, {"/a/work", "work/dir/file", "dir/file"},
		{"/a/work", "/", ""}, {"/a/work", "/dir/file", "dir/file"},
		{"/", "etc/hosts", "etc/hosts"}, {"/a/work", "work/../../../etc/x", "x"},
	} {
		if got := InArchive(c[0], c[1]); got != c[2] {
			t.Errorf("InArchive(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
