// The server's API. The key is kept for this tab only.

const KEY = "olai-api-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);

async function send(path, body, signal) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  const post = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json" },
  };
  const response = await fetch(`v1/${path}`, { headers, signal, ...post }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is olai serve running?");
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const error = new Error(reply?.error?.message ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export async function ask(path, body, signal) {
  return (await send(path, body, signal)).json();
}

/** The chunks of a streamed completion. */
export async function* complete(body, signal) {
  const response = await send("completions", { ...body, stream: true, stream_options: { include_usage: true } }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (unread + part.value).split("\n\n");
    unread = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
  throw new Error("The reply was cut short.");
}

/** Work of which only the newest matters: starting again stops what went before. */
export class Latest {
  #controller = new AbortController();

  constructor(onError) {
    this.onError = onError;
  }

  stop() {
    this.#controller.abort();
  }

  async run(work) {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.onError(error);
    }
  }
}
