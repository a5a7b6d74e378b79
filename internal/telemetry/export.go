package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/vicar/vicar/internal/courier"
)

// exporter speaks OTLP, over HTTP or gRPC.
type exporter struct {
	*Settings
	client *courier.Client
}

func newExporter(settings *Settings) *exporter {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings.tls, IdleConnTimeout: time.Minute}
	if settings.grpc {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return &exporter{settings, courier.New(transport, settings.timeout, 30*time.Second)}
}

func (x *exporter) send(ctx context.Context, message []byte) error {
	header, body := x.frame(message)
	return x.client.Post(ctx, x.url, body, func() http.Header { return header }, x.judge)
}

func (x *exporter) frame(message []byte) (http.Header, []byte) {
	header, encoding, compressed := x.header.Clone(), "Content-Encoding", byte(0)
	if x.grpc {
		encoding = "Grpc-Encoding"
	}
	if x.gzip {
		var zipped bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
		_, _ = writer.Write(message) // A buffer never fails.
		writer.Close()
		header.Set(encoding, "gzip")
		message, compressed = zipped.Bytes(), 1
	}
	if !x.grpc {
		header.Set("Content-Type", "application/x-protobuf")
		return header, message
	}
	header.Set("Content-Type", "application/grpc")
	header.Set("Te", "trailers")
	return header, append(binary.BigEndian.AppendUint32([]byte{compressed}, uint32(len(message))), message...)
}

// judge lets be retried only what OTLP says may be.
func (x *exporter) judge(response *http.Response) error {
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // The trailer comes after it.
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || (status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout):
		return fmt.Errorf("the receiver answered with status %d", status)
	case status/100 != 2:
		return backoff.Permanent(fmt.Errorf("the receiver answered with status %d", status))
	case !x.grpc:
		return nil
	}
	code := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status"))
	err := fmt.Errorf("the receiver answered with gRPC code %.8q", code)
	switch code {
	case "0":
		return nil
	case "1", "4", "10", "11", "14", "15":
		return err
	}
	return backoff.Permanent(err)
}
