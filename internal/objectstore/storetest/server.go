//go:build unix

// Package storetest runs a real MinIO server on loopback, for tests and benchmarks.
package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"terraform-provider-sandbox/internal/enginetest"
)

// Region is the only one that the server accepts.
const Region = "eu-test-1"

// Server lasts until its test ends.
type Server struct {
	Endpoint string
	Root     aws.Credentials
	client   *s3.Client
}

func check(t enginetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Start needs minio on the PATH, where scripts/with-test-tools.sh puts it.
func Start(t enginetest.T) *Server {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	s := &Server{Endpoint: "http://" + free.Addr().String(), Root: aws.Credentials{AccessKeyID: "root-user", SecretAccessKey: rand.Text()}}
	home := t.TempDir()
	command := exec.Command("minio", "server", "--quiet", "--address", free.Addr().String(), home+"/data")
	command.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_SITE_REGION=" + Region,
		"MINIO_ROOT_USER=" + s.Root.AccessKeyID, "MINIO_ROOT_PASSWORD=" + s.Root.SecretAccessKey,
	}
	server := enginetest.Spawn(t, command)
	enginetest.Eventually(t, "MinIO to answer", func() bool {
		select {
		case <-server.Done():
			t.Fatalf("MinIO has exited:\n%s", server.Output())
		default:
		}
		response, err := http.Get(s.Endpoint + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	s.client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: Region, UsePathStyle: true, Credentials: credentials.StaticCredentialsProvider{Value: s.Root},
	})
	return s
}

// Bucket makes an empty one.
func (s *Server) Bucket(t enginetest.T) *Bucket {
	t.Helper()
	b := &Bucket{Server: s, t: t, Name: "b-" + strings.ToLower(rand.Text()[:12])}
	_, err := s.client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &b.Name})
	check(t, err)
	return b
}

// Limited gives credentials that can do what an IAM policy allows, and no more.
func (s *Server) Limited(t enginetest.T, policy string) aws.Credentials {
	t.Helper()
	client := sts.New(sts.Options{BaseEndpoint: &s.Endpoint, Region: Region, Credentials: credentials.StaticCredentialsProvider{Value: s.Root}})
	role, err := client.AssumeRole(context.Background(), &sts.AssumeRoleInput{
		RoleArn: new("arn:minio:iam:::role/unused"), RoleSessionName: new("test"), Policy: &policy,
	})
	check(t, err)
	c := role.Credentials
	return aws.Credentials{AccessKeyID: *c.AccessKeyId, SecretAccessKey: *c.SecretAccessKey, SessionToken: *c.SessionToken}
}

// Env gives the variables for these credentials. They also keep the SDK from the user's files and from any other host.
func Env(c aws.Credentials) []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + c.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + c.SecretAccessKey, "AWS_SESSION_TOKEN=" + c.SessionToken,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_PROFILE=", "AWS_REGION=", "AWS_DEFAULT_REGION=", "AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3=", "AWS_CA_BUNDLE=",
		"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_FULL_URI=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
	}
}

// ProviderSetting is the provider's s3 setting for the server, or for a proxy to it.
func ProviderSetting(endpoint string) string {
	return fmt.Sprintf("s3 = { endpoint = %q, region = %q }", endpoint, Region)
}
