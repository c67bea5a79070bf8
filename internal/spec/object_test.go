package spec

import (
	"strings"
	"testing"
)

func TestValidatePlace(t *testing.T) {
	for typed, words := range map[string]string{
		"s3://bucket": "", "s3://bucket/": "", "s3://my.bucket/a b/é/": "", "out": "", `C://out`: "", "a:b": "", "./s3://x": "",
		"gs://bucket": "only s3://", "https://ci:secret@host/x": "only s3://", "S3://bucket": "only s3://", "s3:/bucket": "only s3://", " s3://bucket": "only s3://",
		"s3://": "not a bucket", "s3:///x": "not a bucket", "s3://key:secret@bucket": "not a bucket", "s3://host:9000/bucket": "not a bucket",
		"s3://bucket//x": "empty variable", "s3://bucket/a//": "empty variable", "s3://bucket//": "empty variable", "s3://bucket/../x": "empty variable",
		"s3://bucket/x\n": "control character", "s3://bucket/x ": "space", "s3://bucket/" + strings.Repeat("x", 513): "shorter",
	} {
		err := ValidatePlace(typed)
		if (err == nil) != (words == "") || err != nil && (!strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gave %v, want %q", typed, err, words)
		}
	}
}

func TestValidateEndpoint(t *testing.T) {
	for typed, valid := range map[string]bool{
		"https://store.example.com": true, "http://127.0.0.1:9000/": true,
		"store.example.com:9000": false, "https://key:secret@store.example.com": false, "https://store.example.com?token=x": false,
	} {
		if err := ValidateEndpoint(typed); (err == nil) != valid {
			t.Errorf("%q gave %v", typed, err)
		}
	}
}
