package acceptance

import (
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/objectstore/storetest"
)

// A walkthrough that names one of these gets a local stand-in for it.
const (
	gitImage  = "alpine/git"
	bucketURL = "s3://my-bucket/ci"
)

func TestWalkthroughs(t *testing.T) {
	for name, section := range enginetest.Walkthroughs(t, false) {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			if strings.Contains(section, gitImage) {
				section = strings.ReplaceAll(section, gitImage, importGitImage(l.Checkout(), ""))
			}
			if strings.Contains(section, bucketURL) {
				bucket := storetest.Start(t).Bucket(t)
				l = l.With(storetest.Env(bucket.LeastRights())...).With("AWS_ENDPOINT_URL="+bucket.Endpoint, "AWS_REGION="+storetest.Region)
				section = strings.ReplaceAll(section, bucketURL, bucket.URL())
			}
			l.WalkThrough(section)
		})
	}
}
