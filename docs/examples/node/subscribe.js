// Prints loopx's events, from the start of the log or after a sequence, and then each new one.
//
//   npm ci && eval "$(loopx events access)" && node subscribe.js [SEQUENCE]
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { decode } from "@msgpack/msgpack";
import { connect } from "@nats-io/transport-node";

const { NATS_URL: servers, NATS_USER: user, NATS_PASSWORD: pass } = process.env;
const nats = await connect({ servers, user, pass, maxReconnectAttempts: -1, reconnectTimeWait: 250 });

// A subscription misses what is stored while it is cut off, so it is only the doorbell.
let ring = () => {};
nats.subscribe("loopx.events.>", { callback: () => ring() });

for (let after = Number(process.argv[2] ?? 0); ; ) {
  const rung = new Promise((resolve) => (ring = resolve));
  const next = JSON.stringify({ seq: after + 1, next_by_subj: "loopx.events.>" });
  const message = await nats.request("$JS.API.DIRECT.GET.LOOPX", next).catch(() => null);
  if (!message || message.headers.code) {
    await Promise.race([rung, setTimeout(1000)]); // 404, or the bus is away
    continue;
  }
  after = Number(message.headers.last("Nats-Sequence"));
  if (message.headers.has("Loopx-Staged")) continue; // part of an import
  try {
    const event = decode(message.data);
    const time = new Date(event.time / 1000);
    const hash = createHash("sha256").update(message.data).digest("hex");
    console.log(JSON.stringify({ ...event, time, hash, sequence: after }));
  } catch (error) {
    console.error(`the message at sequence ${after} is no event: ${error.message}`);
  }
}
