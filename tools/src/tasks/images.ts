import { parseArgs } from 'node:util';
import { bundle } from '../bundle';
import { buildImages, PRODUCT_IMAGES } from '../images/builder';

const { values } = parseArgs({ options: { 'build-arg': { type: 'string', multiple: true } } });
await bundle(['agent', 'control-plane']);
await buildImages(PRODUCT_IMAGES, values['build-arg']);
for (const { tag, archive } of PRODUCT_IMAGES) console.log(`${archive}  ${tag}`);
