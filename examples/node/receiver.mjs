// Verifies Pushka's signature, and takes a record or a batch.
//
//     WEBHOOK_SECRET=whsec_... node receiver.mjs [PORT]

import {createHmac, timingSafeEqual} from 'node:crypto';
import {createServer} from 'node:http';
import {buffer} from 'node:stream/consumers';

const secret = Buffer.from((process.env.WEBHOOK_SECRET ?? '').replace(/^whsec_/, ''), 'base64');
if (secret.length === 0) throw new Error('set WEBHOOK_SECRET to one of signing.secrets');
const maxBody = 16 << 20;
const maxSkew = 300; // seconds; an older request may be a replay

// Your work goes here. An exception fails this record, and Pushka sends it again.
async function handle(record) {
  if (record.value?.order === undefined) throw new Error('it has no order');
  console.log(`order ${record.value.order} from ${record.id}`);
}

function isSigned({'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures = ''}, body) {
  const expected = Buffer.from('v1,' + createHmac('sha256', secret).update(`${id}.${timestamp}.`).update(body).digest('base64'));
  return Math.abs(Date.now() / 1000 - timestamp) <= maxSkew &&
    signatures.split(' ').map(text => Buffer.from(text)).some(given => given.length === expected.length && timingSafeEqual(given, expected));
}

// take returns the ids that failed. A key's later records wait, to stay in order.
async function take(batch) {
  const failed = [], blocked = new Set();
  for (const record of batch) {
    const key = JSON.stringify([record.topic, record.partition, record.key, record.keyBase64]);
    if (blocked.has(key)) continue; // Pushka sends it again without being asked
    try {
      await handle(record);
    } catch (error) {
      console.error(`${record.id} failed: ${error}`);
      failed.push(record.id);
      if (record.key !== null) blocked.add(key);
    }
  }
  return failed;
}

async function answer(request) {
  if (!request.headers['content-length']) return [411];
  if (request.headers['content-length'] > maxBody) return [413];
  const body = await buffer(request);
  if (!isSigned(request.headers, body)) return [401];
  const id = request.headers['pushka-id']; // a batch has its ids inside
  if (!id) return [200, {failed: await take(JSON.parse(body))}];
  await handle({id, value: JSON.parse(body)});
  return [200];
}

const server = createServer(async (request, response) => {
  const [status, reply = {}] = await answer(request).catch(error => {
    console.error(error);
    return [500];
  });
  response.writeHead(status, {'Content-Type': 'application/json'}).end(JSON.stringify(reply));
});
server.listen(process.argv[2] ?? 9000, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
