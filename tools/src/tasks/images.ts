import { parseArgs } from 'node:util';
import { bundle } from '../bundle';
import { buildImages, inRegistry, PRODUCT_IMAGES } from '../images/builder';
import { TaskError, VERSION } from '../shell';

/** Matches a registry path that begins with a host. Docker would treat any other path as an account on Docker Hub. */
const REGISTRY = /^(localhost|[\w-]+(\.[\w-]+)+|[\w-]+(?=:))(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*$/;

const { values } = parseArgs({
  options: { 'build-arg': { type: 'string', multiple: true }, push: { type: 'string' }, tag: { type: 'string' } },
});
const registry = values.push?.replace(/\/$/, '');
if (registry !== undefined && !REGISTRY.test(registry))
  throw new TaskError('--push takes a host and a lower-case path, such as registry.example.com/terrapulse.');
const { tag: pushedTag = VERSION } = values;
if (!/^\w[\w.-]{0,127}$/.test(pushedTag) || (values.tag !== undefined && registry === undefined))
  throw new TaskError('--tag goes with --push, and takes letters, digits, "_", "." and "-".');

const images = PRODUCT_IMAGES.map((image) => (registry === undefined ? image : inRegistry(image, registry, pushedTag)));
await bundle(['agent', 'control-plane', 'dashboard']);
await buildImages(images, values['build-arg']);
for (const { tag, archive, remote = tag } of images) console.log(`${archive}  ${remote}`);
if (process.arch !== 'x64')
  console.log(`Both are for ${process.arch}. Install the chart with --set architecture=${process.arch}.`);
if (registry !== undefined) {
  console.log('Both are pushed. Install the chart with:');
  console.log(`  --set image.repository=${registry}/control-plane --set runner.image.repository=${registry}/agent`);
  console.log(`  --set-string image.tag=${pushedTag},runner.image.tag=${pushedTag}`);
}
