//go:build unix

package main

import (
	"fmt"
	"path"
	"path/filepath"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/objectstore/storetest"
)

// withStore gives a running sandbox that holds p, and a bucket that both the provider and rclone can reach.
func (r *run) withStore(p payload) (*enginetest.Lab, *storetest.Bucket) {
	server := storetest.Start(r)
	return r.keepAlive(p, "").With(append(storetest.Env(server.Root),
		"AWS_ENDPOINT_URL="+server.Endpoint, "AWS_REGION="+storetest.Region, "RCLONE_CONFIG=/dev/null", "RCLONE_S3_PROVIDER=Minio",
		"RCLONE_S3_ENV_AUTH=true", "RCLONE_S3_ENDPOINT="+server.Endpoint, "RCLONE_S3_REGION="+storetest.Region)...), server.Bucket(r)
}

func exportToStore(r *run) []row {
	p := r.sizes.large
	l, bucket := r.withStore(p)
	name := path.Base(p.path())
	ours := func() time.Duration {
		took, _ := export(l, p.path(), "--to", bucket.URL())
		l.CLI("forget", l.Name, p.path()).OK()
		bucket.Delete(bucket.URL(name))
		return took
	}
	theirs := func() (took time.Duration) {
		intoFresh(l, p, func(dir string) {
			took = fromSyncedDisk(func() {
				l.Docker("cp", l.Name+":"+p.path(), dir).OK()
				l.Run("rclone", "copyto", filepath.Join(dir, name), ":s3:"+bucket.Name+"/peer").OK()
			})
		})
		bucket.Delete("peer")
		return took
	}
	return []row{r.inTurn(ours, theirs).row(fmt.Sprintf("export of %s to an object store", p), "`docker cp` and rclone", 1)}
}

func memoryOfUpload(r *run) []row {
	huge := r.sizes.large.times(10)
	l, bucket := r.withStore(huge)
	_, peak := export(l, huge.path(), "--to", bucket.URL())
	return []row{memoryRow(fmt.Sprintf("peak memory while exporting %s to an object store", huge), peak/mebibyte, 200, 1)}
}
