package main

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vicar/vicar/bench/measure"
)

const text = "sixteen letters."

// client is a plain HTTP client with a session of its own.
type client struct {
	http   *http.Client
	url    string
	header http.Header
	meta   string
	answer bytes.Buffer
}

func (w workload) newClient(path *process) *client {
	c := &client{http: &http.Client{Transport: &http.Transport{}}, url: path.url, header: http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {w.revision}, "Authorization": {"Bearer " + path.token},
	}}
	if w.revision == modern {
		c.header["Mcp-Method"], c.header["Mcp-Name"] = []string{"tools/call"}, []string{"echo"}
		c.meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}}`
		return c
	}
	const hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + legacy + `","capabilities":{},"clientInfo":{"name":"load","version":"0"}}}`
	c.header["Mcp-Session-Id"] = c.send(http.MethodPost, hello)["Mcp-Session-Id"]
	c.send(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *client) send(method, body string) http.Header {
	request := measure.Must(http.NewRequest(method, c.url, strings.NewReader(body)))
	request.Header = c.header
	response, err := c.http.Do(request)
	measure.Must(0, err)
	defer response.Body.Close()
	c.answer.Reset()
	measure.Must(c.answer.ReadFrom(response.Body))
	return response.Header
}

// call panics unless the echo came back, since a refusal would be quick.
func (c *client) call(id, repeat int) {
	c.send(http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":%q,"repeat":%d}%s}}`,
		id, text, repeat, c.meta))
	if answer := c.answer.Bytes(); !bytes.Contains(answer, []byte(`"text":"`+text)) || len(answer) < repeat*len(text) {
		panic(fmt.Sprintf("not an echo: %.500s", answer))
	}
}

// load keeps some clients calling for a while, and gives how many microseconds each call took.
func (w workload) load(path *process, clients int, lasting time.Duration) (latencies []float64, took time.Duration) {
	each := make([][]float64, clients)
	var calling sync.WaitGroup
	began := time.Now()
	for i := range clients {
		calling.Go(func() {
			c := w.newClient(path)
			defer c.http.CloseIdleConnections()
			defer c.send(http.MethodDelete, "")
			for id := 1; id == 1 || time.Since(began) < lasting; id++ {
				start := time.Now()
				c.call(id, w.repeat)
				each[i] = append(each[i], time.Since(start).Seconds()*1e6)
			}
		})
	}
	calling.Wait()
	return slices.Concat(each...), time.Since(began)
}
