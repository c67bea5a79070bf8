//go:build unix

package s3

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/exporttest"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/objectstore/storetest"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// ignoreHeaders makes the store one that knows neither conditions nor checksums.
func (l *lab) ignoreHeaders() {
	l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, l.bucket.Without(r, "If-", "X-Amz-Checksum-", "X-Amz-Sdk-Checksum-"))
	})
}

func TestConformance(t *testing.T) {
	server := storetest.Start(t)
	for name, prepare := range map[string]func(*lab){
		"default":      func(*lab) {},
		"tar.zst":      func(l *lab) { l.export.Format = spec.FormatTarZst },
		"simple store": (*lab).ignoreHeaders,
	} {
		t.Run(name, func(t *testing.T) {
			exporttest.Run(t, func(t *testing.T) exporttest.Store {
				l := newLab(t, server)
				prepare(l)
				t.Cleanup(func() { equal(l, "notes", len(l.bucket.Keys(noteExt)), 0) })
				return exporttest.Store{
					Open: func(e spec.Export) export.Destination {
						e.Destination, e.Store, e.Format = l.export.Destination, l.export.Store, l.export.Format
						return Destination{Plain: export.Plain{Export: e}, Stores: objectstore.New(l.settings)}
					},
					Read:    func(r record.Receipt) exporttest.Files { return l.bucket.Unpack(r.Output) },
					Remove:  func(r record.Receipt) { l.bucket.Delete(r.Output) },
					Damage:  func(r record.Receipt) { l.bucket.Tamper(r.Output) },
					Damaged: export.StatusDamaged,
				}
			})
		})
	}
}

func TestStore(t *testing.T) {
	server := storetest.Start(t)
	for name, test := range map[string]func(*lab){
		"AFileIsStoredAsItself":                    aFileIsStoredAsItself,
		"AnUnchangedExportIsNotDownloaded":         anUnchangedExportIsNotDownloaded,
		"AFailedUploadLeavesTheOldObject":          aFailedUploadLeavesTheOldObject,
		"TheNextExportAbortsAKilledOne":            theNextExportAbortsAKilledOne,
		"ALostAnswerIsNoFailure":                   aLostAnswerIsNoFailure,
		"TwoWritersNeverBothWin":                   twoWritersNeverBothWin,
		"TwoWritersNeverBothWinInASimpleStore":     func(l *lab) { l.ignoreHeaders(); twoWritersNeverBothWin(l) },
		"AWriteAtTheLastMomentIsNotOverwritten":    aWriteAtTheLastMomentIsNotOverwritten,
		"ChecksumsThatAreOnlyRepeatedProveNothing": checksumsThatAreOnlyRepeatedProveNothing,
		"WhatNoExportWroteIsRefusedOrKept":         whatNoExportWroteIsRefusedOrKept,
		"AnothersCopyIsKeptAndFoundThere":          anothersCopyIsKeptAndFoundThere,
		"ALargeCopyIsKeptInParts":                  aLargeCopyIsKeptInParts,
		"AManifestThatIsGoneOrDamagedIsAFinding":   aManifestThatIsGoneOrDamagedIsAFinding,
		"CheckNeedsEveryRightOfThePolicy":          checkNeedsEveryRightOfThePolicy,
	} {
		t.Run(name, func(t *testing.T) { test(newLab(t, server)) })
	}
	t.Run("EachFaultHasItsOwnMessage", func(t *testing.T) { eachFaultHasItsOwnMessage(t, server) })
}

func aFileIsStoredAsItself(l *lab) {
	for _, name := range []string{"note", "a b+c%20é&=?#.txt", "note.tar"} {
		for _, content := range []string{"", "one", strings.Repeat("12345678", 1<<20), strings.Repeat("123", 7<<20)} {
			l.export.Path, l.file.content = "/work/"+name, content
			receipt := l.publish()
			sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
			equal(l, "the output", receipt.Output, l.bucket.URL(name))
			equal(l, "the object", l.bucket.Text(receipt.Output), content)
			equal(l, "the hash", receipt.SHA256, sum)
			equal(l, "the file for sha256sum", l.bucket.Text(l.bucket.URL(manifest.Dir, name+".sha256")), sum+"  "+name+"\n")
			l.stands(export.StatusCurrent)
			l.isTidy()
			if name != "note" && content != "" {
				break
			}
		}
		other := l.sandbox("sbx-b", "two")
		other.publish()
		equal(l, "the kept copy", l.bucket.Text(l.stands(export.StatusCurrent)), l.file.content)
		l.take.Last = nil
	}
	equal(l, "manifests, of three outputs and three kept copies", len(l.bucket.Keys(manifest.Ext)), 6)
}

func anUnchangedExportIsNotDownloaded(l *lab) {
	l.file.padding = 20 << 20
	l.publish()
	l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodHead && !strings.HasSuffix(r.URL.Path, manifest.Ext) {
			l.Errorf("it asked for %s %s", r.Method, r.URL)
		}
		next.ServeHTTP(w, r)
	})
	l.stands(export.StatusCurrent)
}

func aFailedUploadLeavesTheOldObject(l *lab) {
	l.publish()
	for _, hit := range []func(*http.Request) bool{
		func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" },
		func(r *http.Request) bool {
			return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, manifest.Ext)
		},
		storetest.IsCompletion,
	} {
		l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if hit(r) {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
		l.file.padding = 50 << 20
		l.fails(l.try(), "is down or cannot be reached")
		l.stands(export.StatusStale)
		l.file.padding = 0
		l.stands(export.StatusCurrent)
		l.isTidy()
	}
	l.proxy.Inject(nil)
	l.publish()
	equal(l, "manifests", len(l.bucket.Keys(manifest.Ext)), 1)
}

func theNextExportAbortsAKilledOne(l *lab) {
	l.stage()
	equal(l, "unfinished uploads", l.bucket.Uploads(l.output()), 1)
	l.publish()
	l.isTidy()
}

func aLostAnswerIsNoFailure(l *lab) {
	l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if storetest.IsCompletion(r) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	l.publish()
	l.stands(export.StatusCurrent)
}

// Each waits at its last step for the other to get there, or to fail.
func twoWritersNeverBothWin(l *lab) {
	for round := range 5 {
		var arrived, done sync.WaitGroup
		writers := []*lab{l.sandbox(fmt.Sprint("sbx-a", round), "one"), l.sandbox(fmt.Sprint("sbx-b", round), "two")}
		uploads := []export.Staged{writers[0].stage(), writers[1].stage()}
		arrived.Add(len(writers))
		for i, writer := range writers {
			arrive, asked := sync.OnceFunc(arrived.Done), 0
			writer.warnings = new(strings.Builder)
			uploads[i].(*staged).take.MayPublish = func(context.Context) error {
				if asked++; asked > 1 {
					arrive()
					arrived.Wait()
				}
				return nil
			}
			done.Go(func() {
				defer arrive()
				if err := writer.finish(uploads[i]); err != nil && !errors.Is(err, objectstore.ErrConflict) {
					l.Error(err)
				}
			})
		}
		done.Wait()
		if writers[0].take.Last != nil && writers[1].take.Last != nil {
			l.Fatal("both have won")
		}
		l.isTidy()
	}
}

func aWriteAtTheLastMomentIsNotOverwritten(l *lab) {
	for _, replacing := range []bool{false, true} {
		l.take.MayPublish = func(context.Context) error { return nil }
		if replacing {
			l.bucket.Delete(l.output())
			l.publish()
		}
		asked := 0
		l.take.MayPublish = func(context.Context) error {
			if asked++; asked > 1 {
				l.bucket.Put(l.output(), []byte("theirs"), nil)
			}
			return nil
		}
		l.fails(l.try(), "another writer")
		equal(l, "the object", l.bucket.Text(l.output()), "theirs")
	}
}

// The store spoils a part, and gives back the checksum that it was told.
func checksumsThatAreOnlyRepeatedProveNothing(l *lab) {
	var told atomic.Value
	l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if storetest.IsPart(r) && r.ContentLength == 3 {
			told.Store(r.Header.Get("X-Amz-Checksum-Crc32c"))
			r.Body = io.NopCloser(strings.NewReader("ONE"))
		} else if sum, ok := told.Load().(string); ok && r.Method == http.MethodHead {
			w.Header().Set("X-Amz-Checksum-Crc32c", sum)
		}
		next.ServeHTTP(w, l.bucket.Without(r, "X-Amz-Checksum-"))
	})
	l.publish()
	found, _ := l.examine(true)
	equal(l, "the status", found.Status, export.StatusDamaged)
}

func whatNoExportWroteIsRefusedOrKept(l *lab) {
	l.export.Overwrite = true
	l.bucket.Put(l.output(), []byte("theirs"), nil)
	for _, err := range []error{l.destination().Check(l.Context(), l.take.Request), l.try()} {
		equal(l, fmt.Sprint(err), errors.Is(err, export.ErrForeign), true)
	}
	l.bucket.Delete(l.output())
	l.publish()

	l.bucket.Put(l.output(), []byte("one"), nil)
	l.stands(export.StatusCurrent)
	l.bucket.Put(l.output(), []byte("ONE"), nil)
	l.stands(export.StatusDamaged)
	l.publish()
	l.stands(export.StatusCurrent)
	equal(l, "the kept copy", l.bucket.Text(l.bucket.Keys("/note")[0]), "ONE")

	l.export.Overwrite = false
	l.bucket.Tamper(l.output())
	l.publish()
	equal(l, "the warning", strings.Contains(l.warnings.String(), "it was changed in the store"), true)
	equal(l, "copies", len(l.bucket.Keys("/note")), 3)
}

func anothersCopyIsKeptAndFoundThere(l *lab) {
	l.publish()
	next := l.sandbox("sbx-b", "two")
	next.publish()
	kept := l.stands(export.StatusCurrent)
	equal(l, "the warning names it", strings.Contains(l.warnings.String(), kept) && strings.Contains(kept, manifest.KeptDir), true)

	// The last export of the old sandbox leaves the output to the new one.
	l.file.content, l.take.Final = "last", true
	for range 2 {
		equal(l, "the output", l.publish().Output, kept)
		equal(l, "the kept copy", l.bucket.Text(l.stands(export.StatusCurrent)), "last")
	}
	equal(l, "the new one's output", next.stands(export.StatusCurrent), l.output())

	next.take.Sandbox.Disk = "disk-2"
	next.publish()
	equal(l, "copies", len(l.bucket.Keys("/note")), 3)
	third := l.sandbox("sbx-c", "three")
	third.export.Overwrite = true
	third.publish()
	equal(l, "copies", len(l.bucket.Keys("/note")), 3)
	next.stands(export.StatusMissing)
}

func aLargeCopyIsKeptInParts(l *lab) {
	l.export.Store.Endpoint, l.file.padding = l.bucket.Endpoint, objectstore.CopyBytes
	l.publish()
	l.sandbox("sbx-b", "two").publish()
	req := l.take.Request
	req.Thorough = true
	if result := l.destination().Verify(l.Context(), req); len(result.Findings) > 0 || !strings.Contains(result.Receipt.Output, manifest.KeptDir) {
		l.Errorf("found %+v at %+v", result.Findings, result.Receipt)
	}
	l.isTidy()
}

func aManifestThatIsGoneOrDamagedIsAFinding(l *lab) {
	l.publish()
	key := l.bucket.Keys(manifest.Ext)[0]
	whole := l.bucket.Text(key)
	for text, want := range map[string]export.Status{
		"junk": export.StatusDamaged, whole[:len(whole)-20]: export.StatusDamaged, `{"version":2}`: export.StatusUnverified,
	} {
		l.bucket.Put(key, []byte(text), nil)
		l.stands(want)
	}
	l.bucket.Delete(key)
	l.stands(export.StatusMissing)
	l.publish()
	l.stands(export.StatusCurrent)
}

func checkNeedsEveryRightOfThePolicy(l *lab) {
	l.must(l.destination().Check(l.Context(), l.take.Request))
	equal(l, "objects", len(l.bucket.Keys("")), 0)
	equal(l, "unfinished uploads", l.bucket.Uploads(l.output()+".tar.gz"), 0)
	for _, right := range []string{"s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload", "s3:DeleteObject"} {
		policy := strings.Replace(l.bucket.LeastPolicy(), right, "s3:GetObjectTagging", 1)
		if right == "s3:ListBucket" {
			policy = strings.Replace(l.bucket.LeastPolicy(), `["ci/*"]`, `["other/*"]`, 1)
		}
		useCredentials(l.T, l.bucket.Limited(l.T, policy))
		l.fails(l.destination().Check(l.Context(), l.take.Request), "allow "+right)
	}
}

func eachFaultHasItsOwnMessage(t *testing.T, server *storetest.Server) {
	refuse := func(status int, code string) func(*lab) {
		return func(l *lab) {
			l.proxy.Inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { storetest.Refuse(w, r, status, code) })
		}
	}
	for _, c := range []struct {
		words string
		spoil func(*lab)
	}{
		{`has no bucket "absent"`, func(l *lab) { useCredentials(l.T, server.Root); l.export.Destination = "s3://absent/ci" }},
		{"denied access", func(l *lab) { useCredentials(l.T, server.Bucket(l.T).LeastRights()) }},
		{"does not accept the credentials", func(l *lab) {
			useCredentials(l.T, aws.Credentials{AccessKeyID: server.Root.AccessKeyID, SecretAccessKey: "wrong"})
		}},
		{"no credentials were found", func(l *lab) { useCredentials(l.T, aws.Credentials{}) }},
		{"AWS configuration cannot be read", func(l *lab) { l.settings.Profile = "absent" }},
		{`is not in region "us-west-9"`, func(l *lab) { l.export.Store.Region = "us-west-9" }},
		{"is not in region", refuse(http.StatusMovedPermanently, "PermanentRedirect")},
		{"have expired", refuse(http.StatusBadRequest, "ExpiredToken")},
		{"is throttling", refuse(http.StatusServiceUnavailable, "SlowDown")},
		{"is down", refuse(http.StatusBadGateway, "")},
		{"lacks a feature", refuse(http.StatusNotImplemented, "NotImplemented")},
		{"check the endpoint", refuse(http.StatusNotFound, "")},
		{"is down", func(l *lab) {
			l.settings.Timeout = 50 * time.Millisecond
			l.proxy.Inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		}},
	} {
		t.Run(c.words, func(t *testing.T) {
			l := newLab(t, server)
			l.publish()
			c.spoil(l)
			l.fails(l.destination().Check(l.Context(), l.take.Request), c.words)
			l.fails(l.try(), c.words)
			l.stands(export.StatusUnverified)
			found, _ := l.examine(true)
			l.fails(errors.New(found.Detail), c.words)
		})
	}
}
