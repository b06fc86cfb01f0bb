export { Previews, type PreviewsOptions } from './previews';
