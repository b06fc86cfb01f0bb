export { Dependencies } from './dependencies';
export * from './rivals';
export * from './stack-controller';
