import { dirname } from 'node:path';
import { installOpa } from '@terrapulse/tools';
import { engines, Machine, type CleanUp } from './machine';

export const opa = await installOpa();

export const machineWithOpa = (cleanUp?: CleanUp) =>
  new Machine({ PATH: `${dirname(opa)}:${engines.bin}:/usr/bin:/bin` }, cleanUp);
