// Drives the simulator with Fly's own client. The argument is the package's entry file.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';

const { SpritesClient } = await import(process.argv[2]);
const baseURL = process.env.SPRITES_API_URL;
assert.match(baseURL, /^http:\/\/127\.0\.0\.1:/);
const client = new SpritesClient(process.env.SPRITES_TOKEN, { baseURL });

const sprite = await client.createSprite('sdk-one', { labels: ['a'], environment: { GREETING: 'hello' } });
await client.createSprite('sdk-two');
await assert.rejects(client.createSprite('sdk-two'));
await assert.rejects(new SpritesClient('wrong', { baseURL }).getSprite('sdk-one'));
assert.deepEqual((await client.getSprite('sdk-one')).labels, ['a']);
assert.equal((await client.listSprites({ maxResults: 1 })).hasMore, true);
assert.equal((await client.listAllSprites('sdk-')).length, 2);

const policy = { rules: [{ domain: 'example.com', action: 'allow' }] };
await sprite.updateNetworkPolicy(policy);
assert.deepEqual(await sprite.getNetworkPolicy(), policy);
await sprite.updatePrivilegesPolicy({ profile: 'minimal' });
assert.equal((await sprite.getPrivilegesPolicy()).profile, 'minimal');

const sh = async (script) => (await sprite.execFile('sh', ['-c', script])).stdout;
assert.equal(await sh('echo $GREETING $PWD'), 'hello /home/sprite\n');
await assert.rejects(sh('echo no >&2; exit 3'), (e) => e.exitCode === 3 && e.stderr === 'no\n');

const data = randomBytes(1 << 20);
const cat = sprite.spawn('cat');
const echoed = [];
cat.stdout.on('data', (piece) => echoed.push(piece));
const drained = once(cat.stdout, 'end');
await once(cat, 'spawn');
cat.stdin.write(data);
await once(cat.stdout, 'data');
assert.equal((await sprite.listSessions()).filter((s) => s.command === 'cat').length, 1);
cat.stdin.end();
assert.equal(await cat.wait(), 0);
await drained;
assert.ok(Buffer.concat(echoed).equals(data));

const finish = async (stream) => {
  let last;
  for await (last of await stream);
  assert.equal(last.type, 'complete');
};
await sh('echo old >file');
await finish(sprite.createCheckpoint('saved'));
await sh('echo new >file');
const saved = (await sprite.listCheckpoints()).find((c) => c.comment === 'saved');
await finish(sprite.restoreCheckpoint(saved.id));
assert.equal(await sh('cat file'), 'old\n');

await client.deleteSprite('sdk-one');
await assert.rejects(client.getSprite('sdk-one'));
console.log('done');
