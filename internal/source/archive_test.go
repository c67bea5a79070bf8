//go:build unix

package source

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/spec"
)

func TestAnArchiveGivesWhatItsDirectoryWouldHoweverItWasPacked(t *testing.T) {
	l := newLab(t)
	l.sh(`mkdir -p app/lib app/cache; echo one > app/lib/a; echo run > app/run; chmod +x app/run; ln -s /etc/hosts app/z; echo x > app/cache/x
		sorted() { find "$@" | LC_ALL=C sort; }
		pack() { out=$1; shift; tar --no-recursion -T - -cf "$out" "$@"; }
		sorted app | pack top.tar; gzip < top.tar > misnamed.tar; cat top.tar /dev/zero | head -c 100000 > padded.tar
		sorted app | pack pax.tar --format=pax; sorted app ! -type d | pack no-dirs.tar
		touch ._app; sorted ._app app | pack mac.tar
		cd app; sorted . | pack ../dot.tar; sorted * | pack ../bare.tar`)
	plain, err := os.ReadFile("top.tar")
	l.must(err)
	packer, err := zstd.NewWriter(nil)
	l.must(err)
	l.must(os.WriteFile("top.tar.zst", packer.EncodeAll(plain, nil), 0o644))

	exclude := []string{"cache"}
	want := l.copied(spec.Source{Directory: "app", Exclude: exclude})
	for _, name := range strings.Fields("top.tar misnamed.tar padded.tar pax.tar no-dirs.tar mac.tar dot.tar bare.tar top.tar.zst") {
		if got := l.copied(spec.Source{Archive: name, Exclude: exclude}); got != want {
			t.Errorf("%s gave %q", name, l.sh(listBox))
		}
	}
	l.prints(listBox+"; cat lib/a; readlink z", "lib lib/a run z\none\n/etc/hosts")

	l.sh("mkdir outer; mv app outer; tar -cf kept.tar -C outer .; tar -cf file.tar -C outer/app run")
	l.copied(spec.Source{Archive: "kept.tar"})
	l.prints("ls box", "app")
	l.copied(spec.Source{Archive: "file.tar"})
	l.prints("ls box", "run")
}

func pack(headers ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, h := range headers {
		if _ = archive.WriteHeader(&h); h.Size < 100 {
			_, _ = archive.Write(bytes.Repeat([]byte("x"), int(h.Size)))
		}
	}
	_ = archive.Close()
	return packed.Bytes()
}

func file(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: 1, Mode: 0o644}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target}
}

func TestAnArchiveKeepsHardLinksAndLosesWhatIsPrivileged(t *testing.T) {
	l := newLab(t)
	l.must(os.WriteFile("a.tar", pack(
		tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "as git archive writes"}},
		tar.Header{Name: "top/suid", Mode: 0o6755, Size: 1}, link(tar.TypeLink, "top/twin", "top/suid"),
		tar.Header{Typeflag: tar.TypeChar, Name: "top/device"}, tar.Header{Typeflag: tar.TypeFifo, Name: "top/fifo"},
	), 0o644))
	l.copied(spec.Source{Archive: "a.tar"})
	l.prints(listBox+"; find . -type f -links 2 ! -perm -4000 ! -perm -2000 | wc -l | xargs", "suid twin\n2")
	if _, err := l.copy(spec.Source{Archive: "a.tar", Exclude: []string{"suid"}}); err == nil || !strings.Contains(err.Error(), "Exclude both") {
		t.Errorf("a link to what is excluded gave %v", err)
	}
}

func TestABadArchiveIsRefusedBeforeAnyOfItIsUsed(t *testing.T) {
	l := newLab(t)
	whole := pack(file("a"), file("b"))
	l.must(os.WriteFile("whole.tar", whole, 0o644))
	l.sh("gzip whole.tar; mkdir dir")
	zipped, err := os.ReadFile("whole.tar.gz")
	l.must(err)
	flipped := bytes.Clone(zipped)
	flipped[len(flipped)-6]++
	for _, c := range []struct {
		words   string
		content []byte
	}{
		{"leads upwards", pack(file("a"), file("d/../../x"))},
		{"is absolute", pack(file("/etc/x"))},
		{"too long", pack(file(strings.Repeat("d/", 3000) + "x"))},
		{"written through", pack(link(tar.TypeSymlink, "l", "/etc"), file("l/d/x"))},
		{"twice", pack(link(tar.TypeSymlink, "l", "/etc/x"), file("l"))},
		{"twice", pack(file("d/x"), link(tar.TypeSymlink, "d", "/etc"))},
		{"hard link", pack(link(tar.TypeLink, "l", "/etc/shadow"))},
		{"hard link", pack(link(tar.TypeSymlink, "s", "/etc/shadow"), link(tar.TypeLink, "l", "s"))},
		{"more than 32GiB", pack(tar.Header{Name: "bomb", Size: 33 << 30})},
		{"cut short", whole[:1024]},
		{"cut short", zipped[:len(zipped)/2]},
		{"damaged", flipped},
		{"not a tar file", nil},
		{"not a tar file", bytes.Repeat([]byte("<html>"), 200)},
		{"not a tar file", append([]byte("PK\x03\x04"), whole[300:]...)},
	} {
		l.must(os.WriteFile("bad.tar", c.content, 0o644))
		if _, _, err := (Host{Path: filepath.Abs}).Open(t.Context(), spec.Source{Archive: "bad.tar"}); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %.300v, want an error with %q", err, c.words)
		}
	}
	for name, words := range map[string]string{"dir": "use source.directory", "absent": "no such file"} {
		if _, err := l.copy(spec.Source{Archive: name}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(pack(file("top/a"), link(tar.TypeSymlink, "top/l", "a"), link(tar.TypeLink, "top/d/h", "top/a")))
	f.Add(pack(link(tar.TypeSymlink, "./l", "/"), file("l/x")))
	f.Fuzz(func(t *testing.T, content []byte) {
		name := filepath.Join(t.TempDir(), "a")
		lab{T: t}.must(os.WriteFile(name, content, 0o644))
		tree, done, err := Host{Path: filepath.Abs}.Open(t.Context(), spec.Source{Archive: name})
		if err != nil {
			return
		}
		defer done()
		dirs := map[string]bool{"": true}
		_, _ = tree.Walk(t.Context(), func(h *tar.Header) (io.Writer, error) {
			if !export.ValidPath(h.Name) || !dirs[export.Parent(h.Name)] {
				t.Errorf("%q is not a plain name in a directory", h.Name)
			}
			dirs[h.Name] = h.Typeflag == tar.TypeDir
			return io.Discard, nil
		})
	})
}
