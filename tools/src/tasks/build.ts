import { bundle } from '../bundle';

const apps = process.argv.slice(2);
await bundle(apps.length > 0 ? apps : undefined);
