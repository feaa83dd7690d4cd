// Package s3server runs SeaweedFS on the loopback address, as a real S3 store for tests and the benchmark.
package s3server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	// Program must be on the PATH. conda-forge has it, in the package seaweedfs.
	Program = "weed"
	// Bucket is the one that a server starts with.
	Bucket = "cache"
	// AccessKey may do anything.
	AccessKey = "dummy-writer"
	// ReaderKey may only read and list.
	ReaderKey = "dummy-reader"
	// SecretKey goes with both.
	SecretKey = "dummy-secret"

	region = "us-east-1"
)

// Env gives the AWS library dummy credentials, and keeps it from its user's files and from instance metadata.
var Env = []string{
	"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=" + region,
	"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// Server is a running store.
type Server struct {
	// Address is host:port, and URL the endpoint.
	Address, URL string
	Client       *s3.Client
	cmd          *exec.Cmd
}

// Start runs a server that keeps its data and its log in dir, and returns once it has stored an object.
func Start(ctx context.Context, dir string) (*Server, error) {
	identities := fmt.Sprintf(`{"identities":[
{"name":"writer","credentials":[{"accessKey":%[1]q,"secretKey":%[3]q}],"actions":["Admin","Read","Write","List"]},
{"name":"reader","credentials":[{"accessKey":%[2]q,"secretKey":%[3]q}],"actions":["Read","List"]}]}`, AccessKey, ReaderKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	services := []string{"s3", "master", "volume", "filer"}
	ports, err := freePorts(2 * len(services))
	if err != nil {
		return nil, err
	}
	args := []string{
		"server", "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-dir", ".", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	for i, service := range services {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	s := &Server{Address: fmt.Sprint("127.0.0.1:", ports[0]), cmd: exec.Command(Program, args...)}
	s.URL = "http://" + s.Address
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.URL, UsePathStyle: true, Region: region, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	s.cmd.Dir, s.cmd.Env, s.cmd.Stdout, s.cmd.Stderr = dir, []string{"HOME=" + dir}, log, log
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	if err := s.await(ctx); err != nil {
		s.Close()
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("SeaweedFS did not start: %w\n%s", err, said[max(0, len(said)-2000):])
	}
	return s, nil
}

func (s *Server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)}) // It may exist by now.
		_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Close kills the server. It may be called again.
func (s *Server) Close() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
